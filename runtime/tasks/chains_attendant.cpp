// The parts of Chains that wait: the attendant, and a parent that is too far ahead.
#include <thread>

#include "common/base/own_thread.h"
#include "common/base/report.h"
#include "runtime/tasks/chains.h"

namespace baton::tasks {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A full lane holds far more work than this.
constexpr auto time_between_polls = 50us;

// As many launches as CUDA's driver takes before it blocks.
constexpr std::size_t usual_backlog_limit = 1024;

// How long a parent waits for any link to finish. A host task may be one that only it can run.
constexpr auto usual_patience = 1000ms;
constexpr auto patience_with_host_tasks = 20ms;

// In a longer pause between two polls the whole process may have stood still.
constexpr auto longest_counted_pause = 10ms;

}  // namespace

bool Chains::needs_attendant() const {
  return !is_stopped_ && (!blocked_.empty() || (attended_links_ > 0 && !foremost_.empty()));
}

void Chains::call_attendant() {
  is_attending_ = true;
  if (std::exchange(has_attendant_, true)) return attendant_needed_.notify_one();
  const auto thread = start_own_thread<&Chains::attend>("baton-chains", *this);
  if (!thread)
    report_fatal(fmt::format(
        "cannot start a thread for nowait constructs: {}; BATON_TASKS=off does without it",
        thread.error().message));
  pthread_detach(*thread);
}

void Chains::attend() {
  for (Lock lock(mutex_);;) {
    is_attending_ = needs_attendant();
    attendant_needed_.wait(lock, [&] { return is_attending_; });
    if (is_stopped_) return;
    if (!blocked_.empty()) {
      const std::shared_ptr<Link> link = std::move(blocked_.front());
      blocked_.pop_front();
      link->awaits_attendant = false;
      advance(lock, {link}, Caller::blocking_attendant);
      continue;
    }
    lock.unlock();
    std::this_thread::sleep_for(time_between_polls);
    lock.lock();
    for (std::size_t before = SIZE_MAX;
         !is_stopped_ && std::exchange(before, finished_count_) != finished_count_;)
      poll_foremost(lock, Caller::attendant);
  }
}

std::vector<libomp::Dependence> Chains::wait_for_backlog(const void* parent, bool on_gpu) {
  if (open_links() < usual_backlog_limit) return {};
  Lock lock(mutex_);
  const auto found = families_.find(parent);
  if (found == families_.end()) return {};
  Family& family = found->second;
  family.backlog_limit = std::max(family.backlog_limit, usual_backlog_limit);
  if (family.backlog.size() < family.backlog_limit) return {};

  // A GPU is to keep its queue full. On the CPU, short links can run at once when all are done.
  const std::size_t wanted = on_gpu ? usual_backlog_limit / 2 : 0;
  ++family.open;
  auto last_poll = Clock::now();
  Clock::duration idle{};
  for (std::size_t unfinished = family.unfinished; family.unfinished > wanted;) {
    poll_foremost(lock, Caller::openmp_thread);
    const auto now = Clock::now();
    idle += std::min<Clock::duration>(now - std::exchange(last_poll, now), longest_counted_pause);
    if (std::exchange(unfinished, family.unfinished) != family.unfinished) {
      idle = {};
      continue;
    }
    const bool is_up_to_host = foremost_.empty() && family.unfinished_host_tasks > 0;
    if (idle > (is_up_to_host ? patience_with_host_tasks : usual_patience)) {
      family.backlog_limit *= 4;
      break;
    }
    lock.unlock();
    std::this_thread::sleep_for(time_between_polls);
    lock.lock();
  }

  std::vector<libomp::Dependence> finished;
  std::erase_if(family.backlog, [&](const std::shared_ptr<Link>& link) {
    if (link->is_finished() && !link->is_closed) finished.push_back(libomp::inout_on(link->token));
    return link->is_finished();
  });
  if (--family.open == 0) families_.erase(found);
  return finished;
}

}  // namespace baton::tasks
