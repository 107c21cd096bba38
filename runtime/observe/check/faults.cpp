// The handlers take a lock and allocate. That is safe for the faults that they keep: those come
// from a kernel's or a copy's own instructions, never from inside malloc or the checker.
#include "runtime/observe/check/faults.h"

#include <gnu/libc-version.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "runtime/observe/check/lock.h"
#include "runtime/observe/check/page_watch.h"
#include "runtime/observe/check/x86.h"
#include "runtime/program/loaded_object.h"

namespace baton::observe::check {
namespace {

constexpr greg_t trap_flag = 0x100;
constexpr greg_t fault_was_write = 2;

// A thread has this while the processor stops it after each instruction.
struct Stepping {
  struct Trail {
    Suspicion suspicion;
    x86::ValueTrail value;
  };

  std::vector<Range> open_pages;  // For the instruction that is about to run.
  std::vector<Trail> trails;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local Stepping* stepping = nullptr;

// The signal that this thread is passing on, in case the program's handler passes it back.
[[gnu::tls_model("initial-exec")]] constinit thread_local const void* passed_signal = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local const void* passing_frame = nullptr;

constinit struct sigaction programs_fault_action = {};
constinit struct sigaction programs_trap_action = {};
constinit Range c_library_code;

x86::Instruction decode_next(const mcontext_t& machine) {
  constexpr std::array order = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
  x86::GeneralValues values{};
  for (std::size_t i = 0; i < order.size(); ++i) values[i] = machine.gregs[order[i]];
  return x86::decode(reinterpret_cast<const std::uint8_t*>(machine.gregs[REG_RIP]), values);
}

// An instruction that adds to memory faults as a write, so only its opcode tells that it reads.
Access access_of(const x86::Instruction& instruction, const mcontext_t& machine,
                 std::uintptr_t address) {
  const bool writes = machine.gregs[REG_ERR] & fault_was_write;
  Access access = {Range::at(address, 1), !writes, writes,
                   c_library_code.contains(machine.gregs[REG_RIP])};
  if (!instruction.loads && !instruction.stores) return access;
  access.reads = instruction.loads;
  if (const Range whole = Range::at(instruction.address.value_or(0), instruction.memory_bytes);
      whole.contains(address)) {
    access.range = whole;
  } else if (address % page_bytes != 0) {
    access.range = Range::at(address, instruction.memory_bytes);
  }
  return access;
}

Stepping& start_stepping(mcontext_t& machine) {
  machine.gregs[REG_EFL] |= trap_flag;
  if (!stepping) stepping = new Stepping;
  return *stepping;
}

// Lets the kernel go on over zeros, so that one run finds more than one mistake.
bool open_forbidden_pages(const Section& section, std::uintptr_t address) {
  Range pages = section.reserved;
  if (!section.is_released && address < section.usable.begin) pages.end = section.usable.begin;
  if (!section.is_released && address >= section.usable.end) pages.begin = section.usable.end;
  if (mprotect(pages.pointer(), pages.size(), PROT_READ | PROT_WRITE) != 0) stop_program();
  return true;
}

void follow_value(const Suspicion& suspicion, const x86::Instruction& load, const Access& access,
                  mcontext_t& machine) {
  if (access.may_overreach) return conclude(suspicion, ValueUse::stored);
  const x86::ValueTrail value(load);
  if (value.has_ended() || suspicion.finding.kind == Kind::stale_read)
    return conclude(suspicion, value.use(), value.is_selected());
  start_stepping(machine).trails.push_back({suspicion, value});
}

bool handle_fault(std::uintptr_t address, mcontext_t& machine) {
  const Lock lock;
  const auto section = sections().around(address);
  if (!section || !section->is_protectable) return false;
  const bool is_forbidden = section->is_released || !section->usable.contains(address);
  const Kernel* kernel = thread_work.kernel;
  if (!kernel && !thread_work.is_copying) kernel = kernels().likely_user_of(*section);
  if (!kernel) {
    if (!is_forbidden) page_watch().open_for_host(section, section->usable);
    // Outside a copy, it is a constructor's kernel, or the program through a device address.
    section->is_used |= !thread_work.is_copying;
    section->is_exposed |= !thread_work.is_copying;
    return !is_forbidden;
  }

  const x86::Instruction instruction = decode_next(machine);
  Access access = access_of(instruction, machine, address);
  if (is_forbidden) {
    if (const auto suspicion = judge(*kernel, *section, access))
      follow_value(*suspicion, instruction, access, machine);
    return open_forbidden_pages(*section, address);
  }
  const Range page = Range::page_of(address);
  if (!section->pages.armed.covers(page)) return true;  // Another thread has just opened it.

  // Reading the bytes must neither fault, nor let another thread change them first.
  if (section->bytes.covers(access.range)) access.range = access.range.within(page);
  if (access.reads && mprotect(page.pointer(), page.size(), PROT_READ) != 0) {
    section->is_used = true;
    page_watch().open_all(*section);
    return true;
  }
  const auto suspicion = judge(*kernel, *section, access);
  const bool is_repeat = suspicion && findings().is_repeat(suspicion->finding);
  if (suspicion && !is_repeat) follow_value(*suspicion, instruction, access, machine);
  if (page_watch().let_through(*section, page, !is_repeat))
    start_stepping(machine).open_pages.push_back(page);
  return true;
}

void handle_step(mcontext_t& machine) {
  const Lock lock;
  if (stepping->open_pages.empty()) page_watch().spend_step();
  for (const Range page : stepping->open_pages) page_watch().close_after_step(page);
  stepping->open_pages.clear();

  auto& trails = stepping->trails;
  if (!trails.empty()) {
    const x86::Instruction next = decode_next(machine);
    for (auto& trail : trails) trail.value.follow(next);
  }
  std::erase_if(trails, [](const Stepping::Trail& trail) {
    if (trail.value.has_ended())
      conclude(trail.suspicion, trail.value.use(), trail.value.is_selected());
    return trail.value.has_ended();
  });
  if (!trails.empty()) return;
  machine.gregs[REG_EFL] &= ~trap_flag;
  delete std::exchange(stepping, nullptr);
}

void pass_on(int number, siginfo_t* signal, void* context) {
  struct sigaction& programs = number == SIGSEGV ? programs_fault_action : programs_trap_action;
  const struct sigaction action = programs;
  const void* frame = __builtin_frame_address(0);
  const bool came_back = passed_signal == signal && frame < passing_frame;
  const bool was_sent = signal->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  if (came_back || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    // A fault comes again by itself, and leaves a core file that shows its place.
    std::signal(number, SIG_DFL);
    if (was_sent || number == SIGTRAP) std::raise(number);
    return;
  }
  if (action.sa_flags & SA_RESETHAND) programs.sa_handler = SIG_DFL;
  sigset_t mask = static_cast<ucontext_t*>(context)->uc_sigmask;
  sigorset(&mask, &mask, &action.sa_mask);
  if (!(action.sa_flags & SA_NODEFER)) sigaddset(&mask, number);
  // Past the preloaded library, which would leave this signal out.
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, _NSIG / 8);
  passed_signal = signal;
  passing_frame = frame;
  if (action.sa_flags & SA_SIGINFO) {
    action.sa_sigaction(number, signal, context);
  } else {
    action.sa_handler(number);
  }
  passed_signal = nullptr;
}

void on_signal(int number, siginfo_t* signal, void* context) {
  const int interrupted_errno = errno;
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  bool is_ours = false;
  if (number == SIGTRAP) {
    is_ours = stepping && signal->si_code == TRAP_TRACE;
    if (is_ours) handle_step(machine);
  } else if (signal->si_code == SEGV_ACCERR && !Lock::is_held_here()) {
    is_ours = handle_fault(reinterpret_cast<std::uintptr_t>(signal->si_addr), machine);
  }
  errno = interrupted_errno;
  if (is_ours) return;
  // A garbage index or pointer often ends this way.
  if (stepping && !Lock::is_held_here()) {
    const Lock lock;
    for (const auto& trail : stepping->trails)
      conclude(trail.suspicion, std::max(trail.value.use(), ValueUse::unknown));
  }
  pass_on(number, signal, context);
}

void install(int number, struct sigaction& programs) {
  struct sigaction current = {};
  sigaction(number, nullptr, &current);
  if (current.sa_sigaction == on_signal) return;
  programs = current;
  struct sigaction ours = {};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&ours.sa_mask);
  sigaction(number, &ours, nullptr);
}

}  // namespace

void catch_faults() {
  if (c_library_code.empty()) {
    const auto inside = reinterpret_cast<std::uintptr_t>(gnu_get_libc_version);
    for (const auto [begin, end] : list_read_only_ranges())
      if (Range{begin, end}.contains(inside)) c_library_code = {begin, end};
  }
  install(SIGSEGV, programs_fault_action);
  install(SIGTRAP, programs_trap_action);
  // A fault in a thread that blocks its signal ends the process. Helpers inherit this mask.
  sigset_t needed;
  sigemptyset(&needed);
  sigaddset(&needed, SIGSEGV);
  sigaddset(&needed, SIGTRAP);
  pthread_sigmask(SIG_UNBLOCK, &needed, nullptr);
}

}  // namespace baton::observe::check
