#include "common/rpc/streams.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <thread>

#include "common/base/report.h"
#include "common/rpc/format.h"

// The C library's list of open streams, which it exports but has no header for.
extern "C" {
void _IO_list_lock();
void _IO_list_unlock();
void* _IO_iter_begin();
void* _IO_iter_end();
void* _IO_iter_next(void* position);
std::FILE* _IO_iter_file(void* position);
}

namespace baton::rpc {
namespace {

using Streams = std::vector<std::FILE*>;

constexpr std::size_t max_strings = 4096;  // In one format.

bool is_open_stream(const std::FILE* stream) {
  _IO_list_lock();
  void* position = _IO_iter_begin();
  while (position != _IO_iter_end() && _IO_iter_file(position) != stream)
    position = _IO_iter_next(position);
  _IO_list_unlock();
  return position != _IO_iter_end();
}

// That list lacks the streams of open_memstream. They are known by the C library's flags, which
// start with a magic number and say that there is no file. The address may be any at all.
bool is_memory_stream(std::FILE* stream) {
  constexpr std::uint32_t magic = 0xfbad0000, magic_bits = 0xffff0000, has_file = 0x2000;
  std::uint32_t flags = 0;
  const iovec to = {&flags, sizeof flags}, from = {stream, sizeof flags};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof flags &&
         (flags & (magic_bits | has_file)) == magic;
}

// The holder of a stream's lock may be waiting for the very kernel that wants to use the stream.
std::FILE* explain_if_locked(std::FILE* stream) {
  constexpr int patience_ms = 1000;
  static constinit std::atomic<bool> has_explained = false;
  for (int waited_ms = 0; !has_explained; ++waited_ms) {
    if (ftrylockfile(stream) == 0) {
      funlockfile(stream);
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (waited_ms == patience_ms && !has_explained.exchange(true))
      report(
          "warning: a kernel is waiting for a stream that a host thread has locked. If that thread "
          "waits for the kernel, move the region out from between flockfile and funlockfile");
  }
  return stream;
}

// The low two bits, if any is set, name a standard stream.
Result<std::FILE*> stream_named(std::uint64_t name) {
  const std::array streams = {reinterpret_cast<std::FILE*>(name), stdin, stdout, stderr};
  std::FILE* stream = streams[name & 3];
  if (!is_open_stream(stream) && !is_memory_stream(stream))
    return fail("{:#x} is not an open stream", name);
  return explain_if_locked(stream);
}

// Where each lane's output goes. A request without a fixed stream begins by naming one.
Result<Streams> receive_destinations(Port& port, Request request) {
  using enum Request;
  if (request == write_to_stderr || request == printf_to_stderr ||
      request == packed_printf_to_stderr)
    return Streams(port.lane_count(), stderr);
  if (request != write_to_stream && request != printf_to_stream &&
      request != packed_printf_to_stream)
    return Streams(port.lane_count(), explain_if_locked(stdout));
  Streams streams;
  const Packets names = BATON_TRY(port.receive());
  for (const Packet& packet : names) streams.push_back(BATON_TRY(stream_named(packet[0])));
  return streams;
}

// Returns how many bytes of each were written. Flushing shows the output of a kernel that goes on
// to hang or crash, and keeps it ahead of host output that bypasses these streams.
std::vector<std::size_t> write_and_flush(const Texts& texts, const Streams& streams) {
  std::vector<std::size_t> counts;
  for (std::size_t lane = 0; lane < texts.size(); ++lane) {
    counts.push_back(std::fwrite(texts[lane].data(), 1, texts[lane].size(), streams[lane]));
    const bool is_last_for_stream = lane + 1 == texts.size() || streams[lane + 1] != streams[lane];
    if (is_last_for_stream && std::fflush(streams[lane]) != 0) counts.back() = 0;
  }
  return counts;
}

// The host asks for one string of each lane at a time, by its address in the second word.
Result<std::vector<Texts>> fetch_strings(Port& port, const std::vector<Format>& formats,
                                         const Texts& arguments) {
  std::vector<Packets> rounds;
  for (std::size_t lane = 0; lane < formats.size(); ++lane) {
    const auto addresses = formats[lane].string_addresses(arguments[lane]);
    if (addresses.size() > max_strings)
      return fail("a format has {} strings; the limit is {}", addresses.size(), max_strings);
    if (rounds.size() < addresses.size()) rounds.resize(addresses.size(), Packets(formats.size()));
    for (std::size_t round = 0; round < addresses.size(); ++round)
      rounds[round][lane][1] = addresses[round];
  }

  std::vector<Texts> strings(formats.size());
  std::uint64_t total = 0;
  for (const Packets& round : rounds) {
    BATON_TRY(port.send(round));
    Texts texts = BATON_TRY(port.receive_bytes());
    for (std::size_t lane = 0; lane < texts.size(); ++lane) {
      BATON_TRY(add_to_total(total, texts[lane].size()));
      strings[lane].push_back(std::move(texts[lane]));
    }
  }
  return strings;
}

std::string read_from(std::FILE* stream, std::size_t size, Request request) {
  std::string text(size, '\0');
  if (request == Request::fread)
    text.resize(std::fread(text.data(), 1, size, stream));
  else if (std::fgets(text.data(), static_cast<int>(size), stream))
    text.resize(std::strlen(text.c_str()) + 1);
  else
    text.clear();
  return text;
}

Result<long> call_on_stream(Request request, const Packet& arguments) {
  if (request == Request::fflush && arguments[0] == 0) return std::fflush(nullptr);
  std::FILE* stream = BATON_TRY(stream_named(arguments[request == Request::ungetc ? 1 : 0]));
  switch (request) {
    case Request::fclose:
      return std::fclose(stream);
    case Request::feof:
      return std::feof(stream);
    case Request::ferror:
      return std::ferror(stream);
    case Request::fseek:
      return std::fseek(stream, static_cast<long>(arguments[1]), static_cast<int>(arguments[2]));
    case Request::ftell:
      return std::ftell(stream);
    case Request::fflush:
      return std::fflush(stream);
    case Request::ungetc:
      return std::ungetc(static_cast<int>(arguments[0]), stream);
    default:
      std::clearerr(stream);
      return 0;
  }
}

}  // namespace

Result<> serve_write(Port& port, Request request) {
  const Streams streams = BATON_TRY(receive_destinations(port, request));
  Texts texts = BATON_TRY(port.receive_bytes());
  if (request == Request::write_line_to_stdout)
    for (std::string& text : texts) text += '\n';
  const auto counts = write_and_flush(texts, streams);
  return port.reply([&](std::size_t lane) { return counts[lane]; });
}

// The client does not read the format, so the host tells it what else to send.
Result<> serve_printf(Port& port, Request request) {
  const Streams streams = BATON_TRY(receive_destinations(port, request));
  Texts texts = BATON_TRY(port.receive_bytes());
  std::vector<Format> formats;
  for (const std::string& text : texts)
    formats.emplace_back(text, request >= Request::packed_printf_to_stdout);
  BATON_TRY(port.reply([&](std::size_t lane) { return formats[lane].argument_bytes(); }));
  const Texts arguments = BATON_TRY(port.receive_bytes());
  const std::vector<Texts> strings = BATON_TRY(fetch_strings(port, formats, arguments));

  std::uint64_t total = 0;
  for (std::size_t lane = 0; lane < texts.size(); ++lane) {
    texts[lane] = formats[lane].print(arguments[lane], strings[lane], max_request_bytes - total);
    BATON_TRY(add_to_total(total, texts[lane].size()));
  }
  const auto counts = write_and_flush(texts, streams);
  return port.reply([&](std::size_t lane) {
    return counts[lane] == texts[lane].size() ? static_cast<int>(counts[lane]) : -1;
  });
}

Result<> serve_read(Port& port, Request request) {
  const Packets wanted = BATON_TRY(port.receive());
  Texts texts;
  std::uint64_t total = 0;
  for (const Packet& packet : wanted) {
    BATON_TRY(add_to_total(total, packet[0]));
    texts.push_back(read_from(BATON_TRY(stream_named(packet[1])), packet[0], request));
  }
  BATON_TRY(port.send_bytes(texts));
  if (request == Request::fgets) return {};
  return port.reply([&](std::size_t lane) { return texts[lane].size(); });
}

Result<> serve_fopen(Port& port) {
  const Texts paths = BATON_TRY(port.receive_bytes());
  const Packets modes = BATON_TRY(port.receive());
  return port.reply([&](std::size_t lane) {
    const std::string mode(reinterpret_cast<const char*>(modes[lane].data()), sizeof(Packet));
    return reinterpret_cast<std::uintptr_t>(std::fopen(paths[lane].c_str(), mode.c_str()));
  });
}

Result<> serve_stream_call(Port& port, Request request) {
  Packets packets = BATON_TRY(port.receive());
  for (Packet& packet : packets) packet[0] = BATON_TRY(call_on_stream(request, packet));
  return port.send(packets);
}

}  // namespace baton::rpc
