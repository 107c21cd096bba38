// The checker of `baton check`, as the rest of the runtime sees it. While it is off, these do
// nothing.
//
// It gives each piece of device storage a Section, with guards around it, a pattern in it, and a
// record of what was last copied. Copies are judged as the observer is told of them. A kernel's
// accesses are judged as they happen: the simulator shows them all, and on the CPU page protection
// shows the telling ones. One lock covers all of its state.
#pragma once

#include "runtime/observe/observer.h"
#include "runtime/program/registry.h"

namespace baton::observe::check {

// Whether the checker is on. The first call opens its log.
bool start();

std::unique_ptr<Observer> make_observer();

// LIBOMPTARGET_PLUGIN; or if that is unset, the plugin on which the program can be checked.
std::string plugin_list(const Registry::Snapshot& program);

// Makes a device that has just been opened take its storage from the checker.
Result<> take_over(DeviceContext& context);

// The program has been told that kernels may use this host memory.
void allow_host_range(const void* host, std::size_t size);

}  // namespace baton::observe::check
