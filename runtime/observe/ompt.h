// The device and target callbacks of an OMPT tool (OpenMP 5.2, 19.5.2), which libomp has loaded.
// Without a tool, everything here does nothing.
#pragma once

#include <span>
#include <vector>

#include "runtime/clauses/map_items.h"
#include "runtime/observe/operation.h"

namespace baton::observe::ompt {

// May be called again, by several threads at once, and from the tool's own initializer.
void connect();
bool is_connected();

void initialize_device(const TargetDevice& device);
void load_image(std::uint32_t device, const char* file, std::span<const std::byte> code,
                std::uint64_t module_id);
void unload_image(std::uint32_t device, std::uint64_t module_id);

// ompt_data_t.
union ToolData {
  std::uint64_t value;
  void* pointer;
};

// The callbacks of one construct or routine, all on one thread. Operations never overlap.
class Scope {
 public:
  explicit Scope(const void* caller = nullptr) : caller_(caller) {}

  // A routine calls neither.
  void begin_construct(ConstructKind kind, bool is_nowait, std::uint32_t device,
                       std::uint32_t teams);
  void end_construct();

  void begin(const Operation& operation);
  void end(const Operation& operation);
  void report(const Operation& operation) {
    begin(operation);
    end(operation);
  }

  // A batch, in the order uploads, launch, downloads, runs as a whole between these two calls. That
  // falls within the launch, or else the first download, or else the last upload.
  void begin_batch(std::span<const Operation> batch);
  void end_batch(std::span<const Operation> batch);

 private:
  void call_target(int endpoint);
  void call_launch(int endpoint);
  void call_data_operation(int endpoint, const Operation& operation);

  const void* caller_;
  int target_kind_ = 0;  // An ompt_target_t.
  std::uint32_t device_ = 0;
  std::uint32_t teams_ = 0;
  ToolData* task_ = nullptr;
  ToolData* target_task_ = nullptr;
  ToolData target_ = {};
  std::uint64_t operation_id_ = 0;
};

}  // namespace baton::observe::ompt
