#include "runtime/construct/construct_report.h"

namespace baton {

using observe::Observer;
using observe::Operation;

void ConstructReport::tell_began(const ConstructCall& call) {
  static constexpr std::array names = {"target", "enter data", "exit data", "update"};
  activity_.name = names[static_cast<std::size_t>(call.kind)];
  activity_.caller = call.caller;
  activity_.location = call.location;
  activity_.kernel = nullptr;
  observers_.tell(&Observer::began, activity_, &call);
}

void ConstructReport::mapped(const KernelPlan* kernel) {
  activity_.kernel = kernel;
  observers_.tell(&Observer::mapped, activity_);
  for (const NewStorage::Piece& piece : activity_.mapping->new_storage())
    if (const auto* host = reinterpret_cast<const void*>(piece.original.begin))
      add(Operation::Kind::allocate, host, piece.storage.address, piece.original.size);
  tell_starting();
  tell_done({});
}

void ConstructReport::job_starting(const void* not_the_programs) {
  for (const Transfer& copy : job_.uploads)
    if (copy.host != not_the_programs)
      add(Operation::Kind::upload, copy.host, copy.device, copy.size);
  if (job_.launch.kernel) add(Operation::Kind::launch, nullptr, nullptr, 0);
  for (const Transfer& copy : job_.downloads)
    add(Operation::Kind::download, copy.host, copy.device, copy.size);
  tell_starting();
  job_.timer = !job_.empty() && observers_.want_device_times() ? &timer_ : nullptr;
}

void ConstructReport::job_done() {
  if (!timer_.phases().empty()) {
    observers_.tell(&Observer::device_worked, activity_,
                    observe::DeviceWork(*activity_.device, *activity_.queue_number, timer_));
    timer_.clear();
  }
  tell_done(job_.costs());
}

void ConstructReport::ended(const Claim& claim) {
  for (const NewStorage::Piece& piece : activity_.mapping->private_storage())
    if (piece.original.begin != 0) add(Operation::Kind::release, nullptr, piece.storage.address, 0);
  for (const Entry* entry : claim.removed()) {
    observers_.tell(&Observer::removed, activity_, *entry);
    if (entry->storage.chunk) add(Operation::Kind::release, nullptr, entry->storage.address, 0);
  }
  tell_starting();
  tell_done({});
  observers_.tell(&Observer::ended, activity_);
}

void ConstructReport::add(Operation::Kind kind, const void* host, const void* storage,
                          std::size_t size) {
  operations_.push_back({kind, activity_.device, host, storage, size});
}

void ConstructReport::tell_starting() {
  if (!operations_.empty()) observers_.tell(&Observer::starting, activity_, operations_);
}

void ConstructReport::tell_done(const Job::Costs& costs) {
  if (!operations_.empty()) observers_.tell(&Observer::done, activity_, operations_, costs);
  operations_.clear();
}

}  // namespace baton
