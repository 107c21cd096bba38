#include "runtime/tasks/target_task.h"

#include <cstring>

#include "runtime/clauses/clauses.h"
#include "runtime/construct/run.h"
#include "runtime/mapping/table_routines.h"

namespace baton::tasks {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local TargetTask* in_body = nullptr;

std::size_t padded(std::size_t size) { return (size + 15) & ~std::size_t{15}; }

}  // namespace

TargetTask::TargetTask(const Layout& layout, TargetDevice& device, Bodies& bodies)
    : device_(device),
      bodies_(bodies),
      routine_(layout.routine),
      has_destructors_(layout.flags & libomp::task_flag::has_destructors),
      record_(static_cast<libomp::Task*>(::operator new(padded(layout.size) + layout.shared_size,
                                                        std::align_val_t{record_alignment}))) {
  record_->shared = reinterpret_cast<std::byte*>(record_.get()) + padded(layout.size);
  record_->routine = routine_;
  record_->part = 0;
}

void TargetTask::run_body(int thread) {
  TargetTask* const outer = std::exchange(in_body, this);
  running_in_ = libomp::current_task(thread);
  routine_(thread, record());
  in_body = outer;
  bodies_.note_kind(routine_, has_call_ ? Body::Kind::offloads : Body::Kind::host_code,
                    call_.kernel && !has_firstprivates_);
}

// Host code may reach a scheduling point, where this thread takes up some other target task.
bool TargetTask::save_if_in_body(const ConstructCall& call) {
  if (!in_body || in_body->running_in_ != libomp::current_task(libomp::this_thread())) return false;
  in_body->save(call);
  return true;
}

// Clang passes a firstprivate array's original, which the program may change from now on.
void TargetTask::save(const ConstructCall& call) {
  has_call_ = true;
  call_ = call;
  abi::MapArrays& arrays = call_.arrays;
  std::size_t size = 4 * arrays.count * sizeof(void*);
  for (std::size_t i = 0; i < arrays.count; ++i) size += firstprivate_bytes(arrays, i);
  saved_bytes_.resize(size);

  std::byte* next = saved_bytes_.data();
  const auto keep = [&]<class Element>(Element*& array, std::size_t bytes) {
    if (!array || bytes == 0) return;
    array = static_cast<Element*>(std::memcpy(next, static_cast<const void*>(array), bytes));
    next += bytes;
  };
  keep(arrays.bases, arrays.count * sizeof(void*));
  keep(arrays.begins, arrays.count * sizeof(void*));
  keep(arrays.sizes, arrays.count * sizeof(void*));
  keep(arrays.mappers, arrays.count * sizeof(void*));
  call_.firstprivates = next;
  for (std::size_t i = 0; i < arrays.count; ++i) {
    const void* value = arrays.begins[i];
    keep(value, firstprivate_bytes(arrays, i));
  }
  has_firstprivates_ = next != call_.firstprivates;

  if (!call.kernel) return;
  kernel_ = *call.kernel;
  call_.kernel = &kernel_;
  // On the CPU, `thread_limit` reaches the kernel as a setting of the task that runs it.
  if (device_.is_cpu()) thread_limit_ = libomp::thread_limit();
}

std::optional<std::size_t> TargetTask::work() const {
  // The heap, the stacks and the libraries lie here. Above it, a value is no address or count.
  constexpr std::uintptr_t lowest_address = std::uintptr_t{1} << 40,
                           highest_address = std::uintptr_t{1} << 47;
  if (call_.kernel && device_.is_unified()) return std::nullopt;
  const abi::MapArrays& arrays = call_.arrays;
  std::size_t work = call_.kernel ? kernel_.trip_count : 0;
  for (std::size_t i = 0; i < arrays.count; ++i) {
    work += arrays.sizes[i];
    if (!call_.kernel) continue;
    const void* begin = arrays.begins[i];
    const bool is_by_value = arrays.types[i] & abi::map::literal;
    // The bytes above a narrow value are whatever was there before.
    const auto value = reinterpret_cast<std::uintptr_t>(begin) &
                       (arrays.sizes[i] == 4                           ? UINT32_MAX
                        : arrays.sizes[i] == 8 || arrays.sizes[i] == 0 ? UINTPTR_MAX
                                                                       : 0);
    if (is_by_value && value < lowest_address) {
      work += value;
    } else if (is_by_value
                   ? value < highest_address &&
                         !device_.context().memory(MemoryKind::device).find_chunk(begin, 0)
                   : arrays.sizes[i] == 0 && begin && !find_mapped(device_.table(), begin)) {
      return std::nullopt;
    }
  }
  return work;
}

void TargetTask::run_and_wait(int thread, Lateness lateness) {
  if (!has_call_) run_body(thread);
  if (!has_call_) return;
  if (thread_limit_ != 0) libomp::limit_threads(thread, thread_limit_);
  call_.link = {.is_link = true, .lateness = lateness};
  const auto size = work();
  const auto start = std::chrono::steady_clock::now();
  run_construct(device_.number(), call_);
  if (size) bodies_.note_run_on_cpu(routine_, *size, std::chrono::steady_clock::now() - start);
}

void TargetTask::destroy(int thread) {
  if (has_destructors_) record_->destroy(thread, record());
}

}  // namespace baton::tasks
