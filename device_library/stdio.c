// printf, its relatives and assert for AMD device code that has no GPU libc. The host does the
// formatting and the writing; see docs/printing.md.
#include <stdarg.h>

#include "device_library/client.h"

// A program may define any of these for itself.
#define LIBC_FUNCTION [[gnu::weak]]

// A stream is one of these three, or a FILE* of the host's.
void* const stdin = (void*)1;
void* const stdout = (void*)2;
void* const stderr = (void*)3;

enum { end_of_file = -1 };

// A request for stdout is followed by the one for stderr, and then that for any other stream.
enum Request {
  request_write = 2,
  request_write_line = 5,
  request_flush = 19,
  request_printf = 21,
  request_packed_printf = 24,
};

static size_t length_of(const char* text) {
  size_t length = 0;
  while (text[length] != '\0') ++length;
  return length;
}

// A wave makes one request, so its lanes take turns if they name different kinds of stream.
static uint32_t kind_of(const void* stream) {
  return stream == stdout ? 0 : stream == stderr ? 1 : 2;
}

static struct Port open_for_stream(enum Request request, uint32_t kind, void* stream) {
  struct Port port = open_port(request + kind);
  if (kind == 2) {
    port.packet[0] = (uintptr_t)stream;
    exchange(&port);
  }
  return port;
}

static size_t write_as_wave(enum Request request, uint32_t kind, void* stream, const void* data,
                            size_t size) {
  struct Port port = open_for_stream(request, kind, stream);
  send_bytes(&port, data, size, size);
  const size_t count = port.packet[0];
  close_port(&port);
  return count;
}

// The host reads the format, and asks for the arguments and then for each string among them.
static int print_as_wave(enum Request request, uint32_t kind, void* stream, const char* format,
                         const void* arguments, size_t argument_bytes) {
  struct Port port = open_for_stream(request, kind, stream);
  send_bytes(&port, format, length_of(format) + 1, SIZE_MAX);
  send_bytes(&port, arguments, port.packet[0], argument_bytes);
  while (lanes_where(port.packet[1] != 0) != 0) {
    const char* string = (const char*)port.packet[1];
    send_bytes(&port, string, string != NULL ? length_of(string) + 1 : 0, SIZE_MAX);
  }
  const int result = (int)port.packet[0];
  close_port(&port);
  return result;
}

[[gnu::noinline]] static size_t write_bytes(enum Request request, void* stream, const void* data,
                                            size_t size) {
  size_t count = 0;
#pragma nounroll
  for (uint32_t kind = 0; kind < 3 && has_server(); ++kind)
    if (kind == kind_of(stream)) count = write_as_wave(request, kind, stream, data, size);
  return count;
}

[[gnu::noinline]] static int print(enum Request request, void* stream, const char* format,
                                   const void* arguments, size_t argument_bytes) {
  int result = -1;
#pragma nounroll
  for (uint32_t kind = 0; kind < 3 && has_server(); ++kind)
    if (kind == kind_of(stream))
      result = print_as_wave(request, kind, stream, format, arguments, argument_bytes);
  return result;
}

// What clang 19 turns printf into. The arguments are a structure, whose size is known.
LIBC_FUNCTION int rpc_fprintf(void* stream, const char* format, const void* arguments,
                              size_t size) {
  return print(request_printf, stream, format, arguments, size);
}

// A va_list is a pointer to the arguments, which have no padding between them.
LIBC_FUNCTION int vfprintf(void* stream, const char* format, va_list arguments) {
  return print(request_packed_printf, stream, format, arguments, SIZE_MAX);
}

LIBC_FUNCTION int vprintf(const char* format, va_list arguments) {
  return vfprintf(stdout, format, arguments);
}

#if BATON_DIALECT >= 20
// Not weak: it must replace the device runtime's, which from clang 22 on prints nothing.
int printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = vfprintf(stdout, format, arguments);
  va_end(arguments);
  return result;
}
#endif

LIBC_FUNCTION int fprintf(void* stream, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = vfprintf(stream, format, arguments);
  va_end(arguments);
  return result;
}

// Under _FORTIFY_SOURCE, the host's <stdio.h> puts these in the place of those four.
LIBC_FUNCTION int __vfprintf_chk(void* stream, int, const char* format, va_list arguments) {
  return vfprintf(stream, format, arguments);
}

LIBC_FUNCTION int __vprintf_chk(int, const char* format, va_list arguments) {
  return vfprintf(stdout, format, arguments);
}

LIBC_FUNCTION int __fprintf_chk(void* stream, int, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = vfprintf(stream, format, arguments);
  va_end(arguments);
  return result;
}

LIBC_FUNCTION int __printf_chk(int, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = vfprintf(stdout, format, arguments);
  va_end(arguments);
  return result;
}

LIBC_FUNCTION size_t fwrite(const void* data, size_t size, size_t count, void* stream) {
  return size == 0 ? 0 : write_bytes(request_write, stream, data, size * count) / size;
}

LIBC_FUNCTION int fputs(const char* text, void* stream) {
  const size_t length = length_of(text);
  return write_bytes(request_write, stream, text, length) == length ? 0 : end_of_file;
}

LIBC_FUNCTION int puts(const char* text) {
  const size_t length = length_of(text);
  return write_bytes(request_write_line, stdout, text, length) > length ? 0 : end_of_file;
}

LIBC_FUNCTION int fputc(int letter, void* stream) {
  const unsigned char byte = letter;
  return write_bytes(request_write, stream, &byte, 1) == 1 ? byte : end_of_file;
}

LIBC_FUNCTION int putc(int letter, void* stream) { return fputc(letter, stream); }
LIBC_FUNCTION int putchar(int letter) { return fputc(letter, stdout); }

LIBC_FUNCTION int fflush(void* stream) {
  if (!has_server()) return end_of_file;
  struct Port port = open_port(request_flush);
  port.packet[0] = (uintptr_t)stream;
  exchange(&port);
  const int result = (int)port.packet[0];
  close_port(&port);
  return result;
}

// Clang 19's device runtime has its own, which prints to stdout. The trap lets the host say which
// construct it was.
LIBC_FUNCTION void __assert_fail(const char* expression, const char* file, unsigned line,
                                 const char* function) {
  fprintf(stderr, "%s:%u: %s: Assertion `%s' failed.\n", file, line, function, expression);
  __builtin_trap();
}
