// Works out which earlier tasks a new one depends on, among the children of one task, by libomp's
// rules. Only the address of a dependence counts, never its length.
//
// A task counts as finished only once all that it depends on have, so the nearest are enough.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/program/libomp.h"

namespace baton::tasks {

// Leaves one dependence for each address. Two kinds on one address come to `inout`, and
// omp_all_memory makes all others needless.
inline void simplify(std::vector<libomp::Dependence>& dependences) {
  namespace kind = libomp::dependence;
  const auto is_all_memory = [](const libomp::Dependence& each) {
    return (each.kind & kind::all_memory) || each.address == -1;
  };
  if (std::ranges::any_of(dependences, is_all_memory)) {
    dependences = {{0, 0, kind::all_memory}};
    return;
  }
  std::erase_if(dependences, [](const libomp::Dependence& each) { return each.address == 0; });
  std::ranges::sort(dependences, {}, &libomp::Dependence::address);
  std::size_t kept = 0;
  for (libomp::Dependence each : dependences) {
    if (each.kind & kind::out) each.kind = kind::inout;
    if (kept == 0 || dependences[kept - 1].address != each.address) {
      dependences[kept++] = each;
    } else if (dependences[kept - 1].kind != each.kind) {
      dependences[kept - 1].kind = kind::inout;
    }
  }
  dependences.resize(kept);
}

// A Task has `bool is_finished() const`.
template <class Task>
class Predecessors {
 public:
  using Tasks = std::vector<std::shared_ptr<Task>>;

  // Records the task, whose dependences have been simplified. Returns the unfinished ones that it
  // depends on, each once.
  Tasks add(const std::shared_ptr<Task>& task, std::span<const libomp::Dependence> dependences) {
    Tasks found;
    for (const libomp::Dependence& dependence : dependences) {
      if (dependence.kind == libomp::dependence::all_memory) {
        for (const auto& [address, history] : histories_) collect(history.latest, found);
        collect(all_memory_, found);
        histories_.clear();
        all_memory_ = {task};
        continue;
      }
      const auto [at, is_new] = histories_.try_emplace(dependence.address);
      History& history = at->second;
      if (is_new) history.latest = all_memory_;
      if (dependence.kind == libomp::dependence::inout || dependence.kind != history.kind) {
        history.kind = dependence.kind;
        std::swap(history.earlier, history.latest);
        history.latest.clear();
      }
      collect(history.earlier, found);
      history.latest.push_back(task);
    }
    added_ += dependences.size();
    if (added_ > sweep_at_) forget_finished();
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  std::size_t address_count() const { return histories_.size(); }

 private:
  // Tasks of one kind in a row do not depend on each other, unless that kind is `inout`.
  struct History {
    std::uint8_t kind = libomp::dependence::inout;
    Tasks latest;
    Tasks earlier;  // What the latest all depend on.
  };

  static bool is_finished(const std::shared_ptr<Task>& task) { return task->is_finished(); }

  static void collect(const Tasks& tasks, Tasks& unfinished) {
    std::ranges::remove_copy_if(tasks, std::back_inserter(unfinished), is_finished);
  }

  // Seldom enough to cost a constant time for each dependence.
  void forget_finished() {
    added_ = 0;
    sweep_at_ = least_sweep;
    for (auto at = histories_.begin(); at != histories_.end();) {
      History& history = at->second;
      std::erase_if(history.latest, is_finished);
      std::erase_if(history.earlier, is_finished);
      const std::size_t kept = history.latest.size() + history.earlier.size();
      sweep_at_ += kept;
      at = kept == 0 ? histories_.erase(at) : std::next(at);
    }
  }

  static constexpr std::size_t least_sweep = 64;

  std::unordered_map<std::intptr_t, History> histories_;
  Tasks all_memory_;  // The last task that named omp_all_memory, if any has.
  std::size_t added_ = 0;
  std::size_t sweep_at_ = least_sweep;
};

}  // namespace baton::tasks
