// An open plugin on its simulated driver, and the little that tests need around it.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <stdexcept>

#include "baton/v2/plugin.h"
#include "test/support/process.h"

namespace baton::test {

using v2::Batch;
using v2::Queue;
using v2::Ticket;

using Word = std::uint64_t;
using ImageBytes = std::vector<std::byte>;

// The value. An error ends the test.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

testing::AssertionResult says(const Error* error, std::string_view words);

template <class T>
testing::AssertionResult fails_with(const Result<T>& result, std::string_view words) {
  return says(result ? nullptr : &result.error(), words);
}

inline Word word(const void* address) { return reinterpret_cast<Word>(address); }

// NAME.image, as CMakeLists.txt builds it.
ImageBytes read_image(const std::string& name);

// The library of the plugin "example" or "version1".
std::string external_plugin_path(const std::string& name);

// A simulated driver reads its settings once, and some failures last as long as the process. This
// runs the current test again in a process for each environment, and returns false only there.
bool ran_in_own_processes(const std::vector<Environment>& environments);

// Runs the tests that match the filter in a new process, and expects that some ran and all passed.
void run_tests(const std::string& filter, const Environment& environment);

// Calls of operator new on this thread. Nothing in a build with a sanitizer, which has its own.
std::optional<std::size_t> heap_allocations();

class Rig {
 public:
  // Starts the plugin: "host", "amdgpu", "cuda", "example", or "version1" for the example as first
  // released. Opens no device.
  explicit Rig(const std::string& plugin_name);
  Rig(const std::string& plugin_name, const std::string& image, const DeviceOptions& options = {});
  ~Rig();

  // Device 0, with the image loaded and a queue.
  void open(const std::string& image, const DeviceOptions& options = {});

  // Released with the rig.
  template <class T = std::byte>
  T* allocate(MemoryKind kind, std::size_t count, std::size_t alignment = allocation_alignment) {
    return static_cast<T*>(allocate_bytes(kind, count * sizeof(T), alignment));
  }

  const Kernel* kernel(const std::string& name) const;
  std::unique_ptr<Queue> create_queue() const {
    return must(device->create_queue(QueueUse::batches));
  }
  void run(const Batch& batch) const { must(queue->submit_and_wait(batch)); }
  void run(const Launch& launch) const { run({.launch = &launch}); }

  // The routes on which the device moves pinned memory.
  std::vector<Route> routes() const;

  bool is_simulated() const { return driver_ != nullptr; }
  void* driver_function(const char* name) const;
  std::int64_t counter(const std::string& key) const;

  // By how much the work raises each of the driver's counters that `keys` names.
  Counts count(const Counts& keys, const std::function<void()>& work) const;

  std::unique_ptr<v2::Plugin> plugin;
  std::vector<DeviceInfo> infos;
  std::unique_ptr<v2::Device> device;
  std::unique_ptr<Module> module;
  std::unique_ptr<Queue> queue;

 private:
  struct Allocation {
    MemoryKind kind;
    void* address;
    std::size_t size;
  };

  void* allocate_bytes(MemoryKind kind, std::size_t size, std::size_t alignment);

  void* driver_ = nullptr;
  std::vector<Allocation> allocations_;
};

}  // namespace baton::test
