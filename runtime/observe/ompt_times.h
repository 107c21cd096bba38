// Gives each of a batch's operations a time of its own, as OMPT's records need. Pure.
#pragma once

#include "runtime/observe/observer.h"

namespace baton::observe::ompt {

// The operations ran as a whole, within `on_host`, and `phases` is what the devices told of them.
// `times` gets an interval for each. They lie within `on_host`, in order and without overlaps.
//
// A device times all the copies of a phase together, so they share its time by their sizes. An
// operation that has no phase takes no time. If none has one, `enclosing` takes all the host's.
void share_out_times(Operations operations, std::size_t enclosing, v2::Interval on_host,
                     std::span<const TimedPhase> phases, ReusedList<v2::Interval>& times);

}  // namespace baton::observe::ompt
