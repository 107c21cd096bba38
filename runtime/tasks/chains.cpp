#include "runtime/tasks/chains.h"

#include <utility>

#include "runtime/construct/construct_lease.h"
#include "runtime/construct/run.h"

namespace baton::tasks {
namespace {

using State = Node::State;

// Links that wait for others take only half the lanes, so that independent work finds one.
constexpr std::size_t max_lanes = max_batches_in_background;
constexpr std::size_t max_lanes_for_successors = max_lanes / 2;
constexpr std::size_t max_staging_bytes_in_lane = 64 * MiB;

// From so many open tasks on, a parent keeps a backlog.
constexpr std::size_t open_tasks_without_backlog = 256;

const Link& as_link(const std::shared_ptr<Node>& queued) {
  return static_cast<const Link&>(*queued);
}

// What keeps a link from being queued behind its unfinished predecessors.
Lateness check_predecessors(const Link& link) {
  for (const auto& node : link.predecessors) {
    if (node->state == State::on_host) return late::host_task;
    const Link& earlier = as_link(node);
    if (&earlier.task.device() != &link.task.device()) return late::other_device;
    if (earlier.state != State::queued) return late::late_predecessor;
    if (!earlier.can_be_followed) return late::long_predecessor;
  }
  return nullptr;
}

void add_place(std::vector<LanePlace>& places, LanePlace place) {
  const auto same_lane = std::ranges::find(places, place.lane, &LanePlace::lane);
  if (same_lane == places.end()) return places.push_back(place);
  same_lane->ticket = std::max(same_lane->ticket, place.ticket);
}

bool needs_attention(const Link& link) {
  return link.state == State::waiting || (link.state == State::queued && !link.can_be_followed);
}

}  // namespace

bool Chains::is_idle(const void* parent) {
  const Lock lock(mutex_);
  return !families_.contains(parent);
}

bool Chains::has_work_on_host(const void* parent) {
  const Lock lock(mutex_);
  const auto family = families_.find(parent);
  return family != families_.end() && family->second.unfinished_on_host > 0;
}

Family& Chains::join_family(const void* parent, Node& node) {
  Family& family = families_.try_emplace(parent, parent).first->second;
  node.family = &family;
  ++family.open;
  family.unfinished_on_host += node.state == State::on_host;
  return family;
}

// libomp keeps a record for each address that it has seen, so tokens are used again.
std::intptr_t Chains::take_token() {
  constexpr std::intptr_t first_token = INTPTR_MIN;
  if (spare_tokens_.empty()) return first_token + 8 * static_cast<std::intptr_t>(token_count_++);
  const std::intptr_t token = spare_tokens_.back();
  spare_tokens_.pop_back();
  return token;
}

bool Chains::add_link(const void* parent, const std::shared_ptr<Link>& link,
                      std::span<const libomp::Dependence> dependences) {
  const Lock lock(mutex_);
  Family& family = join_family(parent, *link);
  ++family.unfinished;
  ++open_links_;
  link->has_dependences = !dependences.empty();
  auto predecessors = family.order.add(link, dependences);
  const bool is_free = predecessors.empty();
  if (link->state == State::waiting) {
    ++attended_links_;
    for (const auto& earlier : predecessors) earlier->successors.push_back(link);
    link->predecessors = std::move(predecessors);
  }
  while (!family.backlog.empty() && family.backlog.front()->is_closed) family.backlog.pop_front();
  if (family.open > open_tasks_without_backlog) {
    link->token = take_token();
    family.backlog.push_back(link);
  }
  return is_free;
}

void Chains::add_host_task(const void* parent, const std::shared_ptr<Node>& node,
                           std::span<const libomp::Dependence> dependences) {
  const Lock lock(mutex_);
  Family& family = join_family(parent, *node);
  ++family.unfinished_host_tasks;
  node->token = take_token();
  family.order.add(node, dependences);
}

bool Chains::offer(const std::shared_ptr<Link>& link, bool is_due) {
  Lock lock(mutex_);
  if (is_due) {
    link->predecessors.clear();
    link->may_run_any_body = true;
  }
  advance(lock, {link}, Caller::openmp_thread);
  return link->is_finished();
}

bool Chains::poll(const std::shared_ptr<Link>& link) {
  Lock lock(mutex_);
  if (link->state == State::waiting) {
    // It waits for room or for an entry, which other links have.
    poll_foremost(lock, Caller::openmp_thread);
    advance(lock, {link}, Caller::openmp_thread);
  } else if (link->is_foremost) {
    Links changed;
    poll_one(lock, link, changed);
    advance(lock, std::move(changed), Caller::openmp_thread);
  }
  return link->is_finished();
}

void Chains::finish(Node& node) {
  Lock lock(mutex_);
  Links changed;
  mark_finished(node, changed);
  advance(lock, std::move(changed), Caller::openmp_thread);
}

void Chains::close(Node& node) {
  const Lock lock(mutex_);
  node.is_closed = true;
  open_links_ -= node.is_link;
  if (node.token != 0) spare_tokens_.push_back(node.token);
  if (Family& family = *node.family; --family.open == 0) families_.erase(family.parent);
}

void Chains::advance(Lock& lock, Links changed, Caller caller) {
  // Oldest first, and the list grows meanwhile.
  for (std::size_t i = 0; i < changed.size(); ++i)
    consider(lock, std::shared_ptr(std::move(changed[i])), caller, changed);
  if (!is_attending_ && needs_attendant()) call_attendant();
}

void Chains::consider(Lock& lock, const std::shared_ptr<Link>& link, Caller caller,
                      Links& changed) {
  if (link->state != State::waiting && link->state != State::queued) return;
  std::erase_if(link->predecessors, [](const auto& earlier) { return earlier->is_finished(); });
  if (link->state == State::queued) {
    if (link->predecessors.empty() && !std::exchange(link->is_foremost, true))
      foremost_.push_back(link);
    return;
  }
  if (const Lateness why = check_predecessors(*link)) {
    // The first cause says more than its consequences.
    if (!link->lateness || why != late::late_predecessor) link->lateness = why;
  } else if (!link->task.has_call()) {
    const bool may_run = link->may_run_any_body || link->task.body().kind == Body::Kind::offloads;
    if (may_run && caller == Caller::openmp_thread) return run_body(lock, link, changed);
    if (!link->lateness) link->lateness = late::first_run;
  } else if (LaneUse* lane = choose_lane(link)) {
    queue(lock, link, *lane, caller, changed);
  } else {
    link->lateness = late::no_queue;
  }
}

void Chains::run_body(Lock& lock, const std::shared_ptr<Link>& link, Links& changed) {
  set_state(*link, State::starting);
  lock.unlock();
  {
    const libomp::UndeferredTask frame(libomp::this_thread());
    link->task.run_body(frame.thread());
  }
  lock.lock();
  if (!link->task.has_call()) return finish_link(*link, changed);
  set_state(*link, State::waiting);
  changed.push_back(link);
}

// A link follows a predecessor that is the last in its lane. Any other takes an idle lane, so that
// no link waits for one that it does not depend on.
LaneUse* Chains::choose_lane(const std::shared_ptr<Link>& link) {
  const std::size_t room = link->task.device().context().properties().batches_in_flight;
  for (const auto& earlier : link->predecessors) {
    LaneUse& lane = *as_link(earlier).lane;
    if (lane.last != earlier.get()) continue;
    if (lane.links < room && lane.staging_bytes < max_staging_bytes_in_lane) return &lane;
    lane.next = link;
    return nullptr;
  }

  const bool is_free = link->predecessors.empty();
  auto& [lanes, waiting] = devices_[&link->task.device()];
  const std::size_t most = is_free ? max_lanes : max_lanes_for_successors;
  for (std::size_t i = 0; i < most; ++i) {
    if (i == lanes.size()) lanes.emplace_back();
    if (lanes[i].links == 0) return &lanes[i];
  }
  if (is_free && !std::exchange(link->awaits_lane, true)) waiting.push_back(link);
  return nullptr;
}

void Chains::queue(Lock& lock, const std::shared_ptr<Link>& link, LaneUse& lane, Caller caller,
                   Links& changed) {
  std::vector<v2::Predecessor> after;
  link->ahead.clear();
  for (const auto& node : link->predecessors) {
    const Link& earlier = as_link(node);
    for (const LanePlace& place : earlier.ahead) add_place(link->ahead, place);
    add_place(link->ahead, {&earlier.lane->lane, earlier.ticket});
    if (earlier.lane != &lane) after.push_back(earlier.lane->lane.predecessor(earlier.ticket));
  }
  const std::size_t predecessor_count = link->predecessors.size();
  const Link* const previous_last = std::exchange(lane.last, link.get());
  link->lane = &lane;
  ++lane.links;
  set_state(*link, State::starting);
  ConstructCall& call = link->task.call();
  call.link.is_link = true;
  call.link.may_block = caller == Caller::blocking_attendant && predecessor_count == 0;
  call.link.lateness = predecessor_count > 0 ? nullptr : link->lateness;

  lock.unlock();
  const Queued queued = queue_construct(link->task.device(), call,
                                        {&lane.lane, after, link->ahead, link->has_dependences});
  lock.lock();

  if (queued.lateness) {
    call.link.is_retry = true;
    link->lateness = queued.lateness;
    lane.last = previous_last;
    leave_lane(*link, changed);
    set_state(*link, State::waiting);
    std::erase_if(link->predecessors, [](const auto& earlier) { return earlier->is_finished(); });
    if (link->predecessors.size() != predecessor_count) changed.push_back(link);
    if (predecessor_count == 0 && !std::exchange(link->awaits_attendant, true))
      blocked_.push_back(link);
    return;
  }
  if (!queued.construct) {
    leave_lane(*link, changed);
    return finish_link(*link, changed);
  }
  link->construct = queued.construct;
  link->ticket = queued.ticket;
  link->can_be_followed = queued.can_be_followed;
  link->staging_bytes = queued.staging_bytes;
  lane.staging_bytes += queued.staging_bytes;
  set_state(*link, State::queued);
  changed.push_back(link);
  changed.insert(changed.end(), link->successors.begin(), link->successors.end());
}

void Chains::poll_one(Lock& lock, const std::shared_ptr<Link>& link, Links& changed) {
  if (link->state != State::queued || std::exchange(link->is_being_polled, true)) return;
  lock.unlock();
  const bool has_retired = link->construct->poll();
  if (has_retired) ConstructLease::return_to_pool(*link->construct);
  lock.lock();
  link->is_being_polled = false;
  if (!has_retired) return;
  link->is_foremost = false;
  std::erase(foremost_, link);
  leave_lane(*link, changed);
  finish_link(*link, changed);
}

void Chains::poll_foremost(Lock& lock, Caller caller) {
  Links changed;
  for (const auto& link : Links(foremost_)) poll_one(lock, link, changed);
  advance(lock, std::move(changed), caller);
}

void Chains::leave_lane(Link& link, Links& changed) {
  LaneUse& lane = *std::exchange(link.lane, nullptr);
  lane.staging_bytes -= std::exchange(link.staging_bytes, 0);
  if (lane.next) changed.push_back(std::move(lane.next));
  if (--lane.links > 0) return;
  for (auto& waiting = devices_[&link.task.device()].waiting; !waiting.empty();) {
    const std::shared_ptr<Link> next = std::move(waiting.front());
    waiting.pop_front();
    next->awaits_lane = false;
    if (next->state == State::waiting) return changed.push_back(next);
  }
}

void Chains::set_state(Link& link, State state) {
  attended_links_ -= needs_attention(link);
  link.state = state;
  attended_links_ += needs_attention(link);
}

void Chains::finish_link(Link& link, Links& changed) {
  set_state(link, State::finished);
  link.predecessors.clear();
  mark_finished(link, changed);
}

void Chains::mark_finished(Node& node, Links& changed) {
  node.family->unfinished_on_host -= std::exchange(node.state, State::finished) == State::on_host;
  --(node.is_link ? node.family->unfinished : node.family->unfinished_host_tasks);
  ++finished_count_;
  for (auto& successor : std::exchange(node.successors, {}))
    changed.push_back(std::move(successor));
}

}  // namespace baton::tasks
