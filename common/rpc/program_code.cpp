#include "common/rpc/program_code.h"

#include <link.h>

#include <algorithm>
#include <mutex>
#include <span>

#include "common/base/once.h"

namespace baton::rpc {
namespace {

constexpr std::uint32_t callback_succeeded = 0;
constexpr std::uint32_t callback_declined = 0x1001;

struct ProgramCode {
  std::mutex running;
  std::mutex list_mutex;
  std::vector<Callback> callbacks;
};

ProgramCode& program_code() {
  return made_once([] { return new ProgramCode; });
}

// Not dladdr, which would wait for a library whose constructor is running the kernel.
bool is_host_code(std::uintptr_t address) {
  const auto holds = [](dl_phdr_info* object, std::size_t /*size*/, void* wanted) -> int {
    const std::uintptr_t offset = *static_cast<std::uintptr_t*>(wanted) - object->dlpi_addr;
    return std::ranges::any_of(std::span(object->dlpi_phdr, object->dlpi_phnum),
                               [&](const auto& segment) {
                                 return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
                                        offset - segment.p_vaddr < segment.p_memsz;
                               });
  };
  return dl_iterate_phdr(holds, &address) != 0;
}

std::vector<Callback> current_callbacks() {
  const std::lock_guard lock(program_code().list_mutex);
  return program_code().callbacks;
}

}  // namespace

void add_callback(Callback callback) {
  ProgramCode& code = program_code();
  const std::lock_guard lock(code.list_mutex);
  if (std::ranges::count(code.callbacks, callback) == 0) code.callbacks.push_back(callback);
}

Result<bool> offer_to_callbacks(Port& port) {
  for (const Callback callback : current_callbacks()) {
    // Its library may have been closed.
    if (!is_host_code(reinterpret_cast<std::uintptr_t>(callback))) continue;
    const std::lock_guard lock(program_code().running);
    const std::uint32_t status = callback(&port.state(), port.state().lanes);
    if (status == callback_succeeded) return true;
    if (status != callback_declined) return fail("a callback failed with status {:#x}", status);
  }
  return false;
}

Result<> serve_host_call(Port& port) {
  const Texts data = BATON_TRY(port.receive_bytes());
  const Packets functions = BATON_TRY(port.receive());
  for (const Packet& packet : functions)
    if (!is_host_code(packet[0]))
      return fail("a host call names {:#x}, which is no function of the host's", packet[0]);
  return port.reply([&](std::size_t lane) {
    std::vector<std::max_align_t> aligned(data[lane].size() / sizeof(std::max_align_t) + 1);
    data[lane].copy(reinterpret_cast<char*>(aligned.data()), data[lane].size());
    const std::lock_guard lock(program_code().running);
    return reinterpret_cast<std::uint64_t (*)(void*)>(functions[lane][0])(aligned.data());
  });
}

}  // namespace baton::rpc
