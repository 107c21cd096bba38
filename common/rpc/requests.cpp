#include "common/rpc/requests.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "common/rpc/process_end.h"
#include "common/rpc/program_code.h"
#include "common/rpc/streams.h"

namespace baton::rpc {
namespace {

std::optional<Request> request_for(std::uint32_t opcode, Dialect dialect) {
  if (dialect != Dialect::llvm19 && opcode == openmp_host_call_opcode) return Request::host_call;
  const std::uint32_t number = dialect == Dialect::llvm19 ? opcode : opcode - libc_opcodes;
  if (number > static_cast<std::uint32_t>(Request::system)) return std::nullopt;
  return static_cast<Request>(number);
}

Result<> serve_malloc(Port& port, Heap& heap) {
  const Packets sizes = BATON_TRY(port.receive());
  return port.reply([&](std::size_t lane) { return heap.allocate(sizes[lane][0]); });
}

Result<> serve_free(Port& port, Heap& heap) {
  const Packets addresses = BATON_TRY(port.receive());
  for (const Packet& packet : addresses) BATON_TRY(heap.release(packet[0]));
  return {};
}

Result<> serve_call_on_text(Port& port, int (*function)(const char*)) {
  const Texts texts = BATON_TRY(port.receive_bytes());
  return port.reply([&](std::size_t lane) { return function(texts[lane].c_str()); });
}

Result<> serve_rename(Port& port) {
  const Texts from = BATON_TRY(port.receive_bytes());
  const Texts to = BATON_TRY(port.receive_bytes());
  return port.reply(
      [&](std::size_t lane) { return std::rename(from[lane].c_str(), to[lane].c_str()); });
}

// The command would inherit the signals that a server's thread blocks.
int run_command(const char* command) {
  sigset_t none, before;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, &before);
  const int status = std::system(command);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return status;
}

}  // namespace

Result<> serve_request(Port& port, Dialect dialect, Heap& heap) {
  if (BATON_TRY(offer_to_callbacks(port))) return {};
  const auto request = request_for(port.opcode(), dialect);
  if (!request) return fail("neither Baton nor a callback of the program's knows that opcode");
  switch (*request) {
    case Request::nothing:
      break;
    case Request::exit:
      return serve_exit(port);
    case Request::abort:
      serve_abort();
    case Request::write_to_stdout:
    case Request::write_to_stderr:
    case Request::write_to_stream:
    case Request::write_line_to_stdout:
      return serve_write(port, *request);
    case Request::printf_to_stdout:
    case Request::printf_to_stderr:
    case Request::printf_to_stream:
    case Request::packed_printf_to_stdout:
    case Request::packed_printf_to_stderr:
    case Request::packed_printf_to_stream:
      return serve_printf(port, *request);
    case Request::fread:
    case Request::fgets:
      return serve_read(port, *request);
    case Request::fopen:
      return serve_fopen(port);
    case Request::fclose:
    case Request::feof:
    case Request::ferror:
    case Request::clearerr:
    case Request::fseek:
    case Request::ftell:
    case Request::fflush:
    case Request::ungetc:
      return serve_stream_call(port, *request);
    case Request::malloc:
      return serve_malloc(port, heap);
    case Request::free:
      return serve_free(port, heap);
    case Request::host_call:
      return serve_host_call(port);
    case Request::remove:
      return serve_call_on_text(port, std::remove);
    case Request::rename:
      return serve_rename(port);
    case Request::system:
      return serve_call_on_text(port, run_command);
  }
  return {};
}

}  // namespace baton::rpc
