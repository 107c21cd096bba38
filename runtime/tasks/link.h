// The members of a chain of tasks. Chains changes them, under its lock.
#pragma once

#include <deque>

#include "runtime/construct/construct.h"
#include "runtime/tasks/predecessors.h"
#include "runtime/tasks/target_task.h"

namespace baton::tasks {

struct Family;
struct Link;

// Any task that others may depend on.
struct Node {
  enum class State : std::uint8_t {
    on_host,   // libomp runs it when its turn comes. The other states are for links on a GPU.
    waiting,   // For its predecessors to be queued or to finish, or for room.
    starting,  // Some thread is running its body, or queuing it, without the lock.
    queued,
    finished,
  };

  const bool is_link = false;
  State state = State::on_host;
  bool is_closed = false;  // libomp has no task left for it.
  Family* family = nullptr;

  // An address that no program uses. With a dependence on it, a task of libomp's can be waited for
  // on its own. 0 for none.
  std::intptr_t token = 0;

  std::vector<std::shared_ptr<Link>> successors;

  bool is_finished() const { return state == State::finished; }
};

// A lane, and the links in it.
struct LaneUse {
  Lane lane;
  std::size_t links = 0;
  std::size_t staging_bytes = 0;
  const Link* last = nullptr;
  std::shared_ptr<Link> next;  // It would follow the last, if the lane were not full.
};

// A target task.
struct Link : Node {
  Link(const TargetTask::Layout& layout, TargetDevice& device, Bodies& bodies)
      : Node{.is_link = true}, task(layout, device, bodies) {}

  TargetTask task;
  std::vector<std::shared_ptr<Node>> predecessors;  // Those that have finished are dropped.
  bool is_on_gpu = false;
  bool has_explicit_parent = false;
  bool has_dependences = false;
  Lateness lateness = nullptr;  // The latest reason why it had to wait.

  // Its body may be host code, and so runs only where libomp could have run it.
  bool may_run_any_body = false;

  // While it is queued.
  Construct* construct = nullptr;
  LaneUse* lane = nullptr;
  v2::Ticket ticket;
  std::vector<LanePlace> ahead;
  std::size_t staging_bytes = 0;
  bool can_be_followed = false;
  bool is_being_polled = false;

  // Whether it is in these lists of Chains'.
  bool is_foremost = false;
  bool awaits_lane = false;
  bool awaits_attendant = false;

  // For a link on the host, which either of two tasks may run.
  std::atomic<bool> is_taken = false;
  bool has_helper = false;
};

// The children of one task, while any of them is open.
struct Family {
  explicit Family(const void* task) : parent(task) {}

  const void* parent;
  Predecessors<Node> order;
  std::size_t open = 0;        // Not yet closed.
  std::size_t unfinished = 0;  // Links only.
  std::size_t unfinished_host_tasks = 0;
  std::size_t unfinished_on_host = 0;  // Those, and the links that libomp runs.
  std::size_t backlog_limit = 0;

  // Links whose stand-ins the parent can wait for, oldest first.
  std::deque<std::shared_ptr<Link>> backlog;
};

}  // namespace baton::tasks
