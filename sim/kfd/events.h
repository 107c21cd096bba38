// The driver's events: what ROCr's threads sleep on, and a GPU's interrupts wake.
// Every function needs the scheduler's mutex. Those that return an int give 0 or an errno value.
#pragma once

#include <linux/kfd_ioctl.h>

#include <cstdint>

namespace baton::sim::kfd {

int create_event(kfd_ioctl_create_event_args& request);
int destroy_event(uint32_t id);
int set_event(uint32_t id);
int reset_event(uint32_t id);

// Drops the mutex while it sleeps, and counts the sleep.
int wait_for_events(kfd_ioctl_wait_events_args& request);

// Tell whoever listens that a GPU touched a bad address, or that it has been reset.
void raise_memory_event(int gpu, uint64_t address);
void raise_reset_event(int gpu);

}  // namespace baton::sim::kfd
