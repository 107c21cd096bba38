// The requests of LLVM's GPU libc, by the numbers that it has used since LLVM 19.
#pragma once

#include <cstdint>

namespace baton::rpc {

enum class Request : std::uint16_t {
  nothing = 0,
  exit = 1,
  write_to_stdout = 2,
  write_to_stderr = 3,
  write_to_stream = 4,
  write_line_to_stdout = 5,
  fread = 6,
  fgets = 7,
  fopen = 8,
  fclose = 9,
  malloc = 10,
  free = 11,
  host_call = 12,
  abort = 13,
  feof = 14,
  ferror = 15,
  clearerr = 16,
  fseek = 17,
  ftell = 18,
  fflush = 19,
  ungetc = 20,
  printf_to_stdout = 21,
  printf_to_stderr = 22,
  printf_to_stream = 23,
  packed_printf_to_stdout = 24,
  packed_printf_to_stderr = 25,
  packed_printf_to_stream = 26,
  remove = 27,
  rename = 28,
  system = 29,
};

// LLVM 19's opcode is the number itself, in 16 bits. From 20 on it is added to the first of these,
// and the OpenMP device runtime has a host call of its own.
inline constexpr std::uint32_t libc_opcodes = 'c' << 24;
inline constexpr std::uint32_t openmp_host_call_opcode = 'o' << 24;

}  // namespace baton::rpc
