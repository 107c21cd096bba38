// Queues each link on its device as soon as all that it depends on are queued there, and sees it
// through to its end. Any thread may call.
//
// libomp does not know of this. It has a stand-in for each link, with the same dependences, which
// polls until the link has finished. Stand-ins run only at scheduling points, so while links wait
// for others that are in flight, a thread of Baton's own, the attendant, polls too. It also makes
// the starts that have to block.
#pragma once

#include <condition_variable>
#include <map>

#include "runtime/tasks/link.h"

namespace baton::tasks {

class Chains {
 public:
  // True if the task has no children that are open.
  bool is_idle(const void* parent);

  // True if some child of the task that runs on the host has not finished.
  bool has_work_on_host(const void* parent);

  // Every node that has been added must finish, and then be closed. A host task gets a token, and
  // so does a link whose parent has a backlog. True if the link depends on nothing unfinished.
  bool add_link(const void* parent, const std::shared_ptr<Link>& link,
                std::span<const libomp::Dependence> dependences);
  void add_host_task(const void* parent, const std::shared_ptr<Node>& node,
                     std::span<const libomp::Dependence> dependences);

  // Queues a link on a GPU if it can go now. Otherwise it goes when it can. `is_due` says that it
  // depends on nothing unfinished, whatever is known here. True if it has finished.
  bool offer(const std::shared_ptr<Link>& link, bool is_due);

  // Never blocks. True if the link has finished.
  bool poll(const std::shared_ptr<Link>& link);

  // For a node on the host.
  void finish(Node& node);

  void close(Node& node);

  // Keeps a task from making links much faster than they finish, so that memory stays bounded. It
  // gives up when none finishes, since they may be waiting for this very thread. Returns the
  // tokens of finished links, whose stand-ins the caller is to wait for.
  std::vector<libomp::Dependence> wait_for_backlog(const void* parent, bool on_gpu);

  // At exit: the attendant starts nothing further.
  void stop() { is_stopped_ = true; }

  // Links that have not been closed.
  std::size_t open_links() const { return open_links_.load(std::memory_order_relaxed); }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Links = std::vector<std::shared_ptr<Link>>;

  // The attendant is no OpenMP thread, and so cannot run a body; but it may block.
  enum class Caller : std::uint8_t { openmp_thread, attendant, blocking_attendant };

  struct DeviceLanes {
    std::deque<LaneUse> lanes;
    std::deque<std::shared_ptr<Link>> waiting;  // For a lane of their own.
  };

  Family& join_family(const void* parent, Node& node);
  std::intptr_t take_token();

  // These may give up the lock meanwhile. `changed` collects links that may now be able to go.
  void advance(Lock& lock, Links changed, Caller caller);
  void consider(Lock& lock, const std::shared_ptr<Link>& link, Caller caller, Links& changed);
  void run_body(Lock& lock, const std::shared_ptr<Link>& link, Links& changed);
  void queue(Lock& lock, const std::shared_ptr<Link>& link, LaneUse& lane, Caller caller,
             Links& changed);
  void poll_one(Lock& lock, const std::shared_ptr<Link>& link, Links& changed);
  void poll_foremost(Lock& lock, Caller caller);

  LaneUse* choose_lane(const std::shared_ptr<Link>& link);
  void leave_lane(Link& link, Links& changed);
  void set_state(Link& link, Node::State state);
  void mark_finished(Node& node, Links& changed);
  void finish_link(Link& link, Links& changed);

  bool needs_attendant() const;
  void call_attendant();
  void attend();

  std::mutex mutex_;
  std::map<const void*, Family> families_;
  std::map<const TargetDevice*, DeviceLanes> devices_;
  Links foremost_;  // Queued, and behind nothing unfinished. Only these are polled.
  std::deque<std::shared_ptr<Link>> blocked_;  // For the attendant to start.
  std::size_t attended_links_ = 0;             // They move only when somebody polls.
  std::vector<std::intptr_t> spare_tokens_;
  std::size_t token_count_ = 0;
  std::size_t finished_count_ = 0;
  std::atomic<std::size_t> open_links_ = 0;

  std::condition_variable attendant_needed_;
  bool has_attendant_ = false;
  bool is_attending_ = false;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace baton::tasks
