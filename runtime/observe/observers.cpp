#include "runtime/observe/observers.h"

#include "runtime/observe/check/check.h"
#include "runtime/observe/profile.h"

namespace baton::observe {
namespace {

constinit std::atomic<bool> has_started = false;

}  // namespace

void start() {
  if (has_started.load(std::memory_order_acquire)) return;
  Profile::start();
  if (Profile::current()) Observers::watching |= Observers::profile;
  if (info_bits() != 0) Observers::watching |= Observers::info;
  if (check::start()) Observers::watching |= Observers::checker;
  if (connect_tool()) Observers::watching |= Observers::tool;
  has_started.store(true, std::memory_order_release);
}

void Observers::take_on(unsigned members) {
  members_ = members;
  observers_.clear();
  if (members & info) observers_.push_back(make_info_observer());
  if (members & tool) observers_.push_back(make_tool_observer());
  if (members & checker) observers_.push_back(check::make_observer());
  if (members & profile) observers_.push_back(make_profile_observer());
}

}  // namespace baton::observe
