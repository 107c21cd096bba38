// The device and target callbacks of an OMPT tool (OpenMP 5.2, 19.5.2), which libomp has loaded,
// and the records of its device traces.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/reused_list.h"
#include "runtime/observe/observers.h"
#include "runtime/observe/ompt_times.h"
#include "runtime/observe/ompt_trace.h"

namespace baton::observe {
namespace {

using ompt::Id;
using ompt::RecordType;
using Lookup = void* (*)(const char* name);
using Address = const void*;

constexpr int scope_begin = 1;
constexpr int scope_end = 2;

// ompt_data_t.
union ToolData {
  std::uint64_t value;
  void* pointer;
};

// What libomp gave. A tool that has registered both forms of a callback gets the EMI one.
struct Tool {
  ToolData* (*task_data)();
  ToolData* (*target_task_data)();
  void (*device_initialize)(int device, const char* type, const void* handle, Lookup, const char*);
  void (*device_finalize)(int device);
  void (*device_load)(int device, const char* file, std::int64_t offset, Address in_file,
                      std::size_t size, Address on_host, Address on_device, Id module);
  void (*device_unload)(int device, Id module);
  void (*target)(int kind, int endpoint, int device, ToolData* task, Id target, Address caller);
  void (*target_emi)(int kind, int endpoint, int device, ToolData* task, ToolData* target_task,
                     ToolData* target, Address caller);
  void (*data_op)(Id target, Id operation, int kind, Address from, int from_device, Address to,
                  int to_device, std::size_t size, Address caller);
  void (*data_op_emi)(int endpoint, ToolData* target_task, ToolData* target, Id* operation,
                      int kind, Address from, int from_device, Address to, int to_device,
                      std::size_t size, Address caller);
  void (*submit)(Id target, Id operation, unsigned teams);
  void (*submit_emi)(int endpoint, ToolData* target, Id* operation, unsigned teams);
};

constexpr Tool no_tool = {};
constinit std::atomic<const Tool*> current_tool = &no_tool;
constinit std::atomic<bool> is_tool_loaded = false;
constinit std::atomic<Id> last_id = 0;

// The devices that the tool has been told of.
constinit std::array<std::atomic<bool>, max_devices> is_opened = {};

const Tool& tool() { return *current_tool.load(std::memory_order_acquire); }

Id next_id() { return last_id.fetch_add(1, std::memory_order_relaxed) + 1; }

// This runs at exit before libomp finalizes the tool, which it does as a library's destructor.
void finalize_devices() {
  ompt::stop_traces();
  for (int device = 0; device < std::ssize(is_opened); ++device)
    if (auto* callback = tool().device_finalize; callback && is_opened[device]) callback(device);
}

int take_callbacks(Lookup lookup, int /*initial_device*/, ToolData* /*data*/) {
  is_tool_loaded = true;
  auto found = std::make_unique<Tool>();
  bool wants_any = false;
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(lookup(name));
    return function != nullptr;
  };
  find(found->task_data, "ompt_get_task_data");
  find(found->target_task_data, "ompt_get_target_task_data");
  wants_any |= find(found->device_initialize, "ompt_callback_device_initialize");
  wants_any |= find(found->device_finalize, "ompt_callback_device_finalize");
  wants_any |= find(found->device_load, "ompt_callback_device_load");
  wants_any |= find(found->device_unload, "ompt_callback_device_unload");
  wants_any |= find(found->target, "ompt_callback_target");
  wants_any |= find(found->target_emi, "ompt_callback_target_emi");
  wants_any |= find(found->data_op, "ompt_callback_target_data_op");
  wants_any |= find(found->data_op_emi, "ompt_callback_target_data_op_emi");
  wants_any |= find(found->submit, "ompt_callback_target_submit");
  wants_any |= find(found->submit_emi, "ompt_callback_target_submit_emi");
  if (const Tool* expected = &no_tool;
      wants_any && current_tool.compare_exchange_strong(expected, found.get())) {
    static_cast<void>(found.release());  // Other threads may read it until the process ends.
    std::atexit(finalize_devices);
  }
  return 1;
}

void forget_tool(ToolData* /*data*/) {
  current_tool = &no_tool;
  ompt::abandon_traces();
}

// ompt_start_tool_result_t.
struct Connection {
  int (*initialize)(Lookup, int initial_device, ToolData*);
  void (*finalize)(ToolData*);
  ToolData data;
};

// An ompt_target_data_op_t.
int kind_of(const Operation& operation) { return static_cast<int>(operation.kind) + 1; }

// One end of an operation, in OMPT's terms.
struct End {
  Address address;
  int device;
};

// From and to. Where the standard leaves a choice, it is that of LLVM's runtime.
std::pair<End, End> ends_of(const Operation& operation) {
  const End device = {operation.storage, static_cast<int>(operation.device->number)};
  const auto other = operation.peer ? operation.peer->number : operation.device->host_number;
  const End host = {operation.host, static_cast<int>(other)};
  if (operation.kind == Operation::Kind::release) return {device, {nullptr, -1}};
  return operation.kind == Operation::Kind::download ? std::pair(device, host)
                                                     : std::pair(host, device);
}

// The tool's operations never overlap. So those that run as a whole do so within one of them: the
// launch, or else the first download, or else the last upload.
std::size_t enclosing_operation(Operations operations) {
  const auto is_upload = [](const Operation& each) { return each.kind == Operation::Kind::upload; };
  return std::min<std::size_t>(std::ranges::count_if(operations, is_upload), operations.size() - 1);
}

// A library has one image on a device at a time.
Id module_id(const Library& library) { return reinterpret_cast<std::uintptr_t>(&library); }

class ToolObserver final : public Observer {
 public:
  void device_opened(const ObservedDevice& device, Time /*start*/) override {
    const int number = static_cast<int>(device.number);
    is_opened[number] = true;
    if (auto* callback = tool().device_initialize)
      callback(number, device.context.info().architecture.c_str(), ompt::open_trace(device),
               ompt::look_up_tracing, nullptr);
  }

  void image_loaded(const ObservedDevice& device, const Library& library, Image code,
                    Time /*start*/) override {
    constexpr std::int64_t unknown_offset = -1;
    const bool has_path = library.object && !library.object->path.empty();
    if (auto* callback = tool().device_load)
      callback(static_cast<int>(device.number), has_path ? library.object->path.c_str() : nullptr,
               unknown_offset, nullptr, code.size(), code.data(), nullptr, module_id(library));
  }

  void image_unloading(const ObservedDevice& device, const Library& library) override {
    if (auto* callback = tool().device_unload)
      callback(static_cast<int>(device.number), module_id(library));
  }

  void began(const Activity& activity, const ConstructCall* call) override {
    caller_ = activity.caller;
    task_ = target_task_ = nullptr;
    target_ = {};
    is_traced_ = false;
    if (!call) return;
    constexpr int first_plain_kind = 1, first_nowait_kind = 9;
    target_kind_ =
        static_cast<int>(call->kind) + (call->is_nowait ? first_nowait_kind : first_plain_kind);
    device_ = activity.device->number;
    is_traced_ = ompt::is_tracing(device_);
    if (call->kernel)
      teams_ = abi::is_absent_clause(call->kernel->teams[0]) ? 1 : call->kernel->teams[0];
    const Tool& callbacks = tool();
    if (callbacks.task_data) task_ = callbacks.task_data();
    if (callbacks.target_task_data) target_task_ = callbacks.target_task_data();
    if (!callbacks.target_emi) target_.value = next_id();
    call_target(scope_begin);
    target_id_ = target_.value;
    if (is_traced_) record_target(scope_begin);
  }

  void starting(const Activity& activity, Operations operations) override {
    // A copy between devices is in the trace of its source.
    if (!activity.mapping) {
      device_ = operations[0].device->number;
      is_traced_ = ompt::is_tracing(device_);
    }
    const std::size_t enclosing = enclosing_operation(operations);
    report_each(operations.first(enclosing));
    call_operation(scope_begin, operations[enclosing]);
    if (is_traced_) started_ = now();
  }

  bool wants_device_times() const override { return is_traced_; }

  void device_worked(const Activity& /*activity*/, const DeviceWork& work) override {
    if (is_traced_) phases_.append(work.phases);
  }

  void done(const Activity& activity, Operations operations, const Job::Costs& /*costs*/) override {
    const Time end = is_traced_ ? now() : Time();
    const std::size_t enclosing = enclosing_operation(operations);
    call_operation(scope_end, operations[enclosing]);
    report_each(operations.subspan(enclosing + 1));
    if (is_traced_) {
      ompt::share_out_times(operations, enclosing, {started_, end}, phases_, times_);
      for (std::size_t i = 0; i < operations.size(); ++i)
        record_operation(activity, operations[i], names_[i], times_[i]);
    }
    phases_.clear();
    times_.clear();
    names_.clear();
  }

  // A tool may free what it knows of a construct at its last record, so no callback follows that.
  void ended(const Activity& activity) override {
    if (activity.mapping && is_traced_) record_target(scope_end);
    if (activity.mapping) call_target(scope_end);
    if (!records_.empty()) ompt::add_records(device_, records_);
    records_.clear();
  }

 private:
  // What an operation goes by in the callbacks, and so in its record.
  struct OperationName {
    Id target;
    Id operation;
  };

  // Null if the tool has enabled neither type. Given both, it gets the form of its callback.
  ompt::Record* add_record(RecordType plain, RecordType emi, bool prefers_emi, Time time,
                           Id target) {
    const auto type = prefers_emi ? ompt::enabled_type(device_, emi, plain)
                                  : ompt::enabled_type(device_, plain, emi);
    if (!type) return nullptr;
    const Id thread = records_.empty() ? static_cast<Id>(gettid()) : records_[0].thread;
    return &records_.push_back({*type, ompt::device_time(time), thread, target, {}});
  }

  void record_target(int endpoint) {
    if (auto* record = add_record(RecordType::target, RecordType::target_emi,
                                  tool().target_emi != nullptr, now(), target_id_))
      record->of_target = {
          target_kind_, endpoint, static_cast<int>(device_), task_ ? task_->value : 0,
          target_id_,   caller_};
  }

  void record_operation(const Activity& activity, const Operation& operation, OperationName name,
                        v2::Interval time) {
    const Id target = activity.mapping ? target_id_ : name.target;
    const ompt::DeviceTime end = ompt::device_time(time.end);
    if (operation.kind == Operation::Kind::launch) {
      // On the host, libomp makes the teams and does not tell how many.
      const auto granted = operation.device->context.properties().runs_host_code
                               ? teams_
                               : static_cast<std::uint32_t>(volume(activity.launch->groups));
      if (auto* record = add_record(RecordType::submit, RecordType::submit_emi,
                                    tool().submit_emi != nullptr, time.start, target))
        record->of_kernel = {name.operation, teams_, granted, end};
    } else if (auto* record = add_record(RecordType::data_op, RecordType::data_op_emi,
                                         tool().data_op_emi != nullptr, time.start, target)) {
      const auto [from, to] = ends_of(operation);
      record->of_data = {name.operation, kind_of(operation), from.address, from.device, to.address,
                         to.device,      operation.size,     end,          caller_};
    }
  }

  void report_each(Operations operations) {
    for (const Operation& operation : operations)
      for (const int endpoint : {scope_begin, scope_end}) call_operation(endpoint, operation);
  }

  void call_target(int endpoint) {
    const int device = static_cast<int>(device_);
    if (const Tool& callbacks = tool(); callbacks.target_emi) {
      callbacks.target_emi(target_kind_, endpoint, device, task_, target_task_, &target_, caller_);
    } else if (callbacks.target) {
      callbacks.target(target_kind_, endpoint, device, task_, target_.value, caller_);
    }
  }

  void call_launch(int endpoint) {
    if (const Tool& callbacks = tool(); callbacks.submit_emi) {
      callbacks.submit_emi(endpoint, &target_, &operation_id_, teams_);
    } else if (callbacks.submit && endpoint == scope_begin) {
      callbacks.submit(target_.value, operation_id_, teams_);
    }
  }

  void call_operation(int endpoint, const Operation& operation) {
    const bool is_launch = operation.kind == Operation::Kind::launch;
    // An EMI callback is where the tool chooses the identifier.
    const bool is_emi = is_launch ? tool().submit_emi != nullptr : tool().data_op_emi != nullptr;
    if (endpoint == scope_begin) operation_id_ = is_emi ? 0 : next_id();
    if (is_launch) {
      call_launch(endpoint);
    } else {
      call_data_operation(endpoint, operation);
    }
    if (!is_traced_) return;
    if (endpoint == scope_begin) names_.push_back({target_.value, operation_id_});
    if (names_.back().operation == 0) names_.back().operation = operation_id_;
  }

  void call_data_operation(int endpoint, const Operation& operation) {
    const Tool& callbacks = tool();
    if (!callbacks.data_op_emi && !callbacks.data_op) return;
    const int kind = kind_of(operation);
    const auto [from, to] = ends_of(operation);
    // The plain form comes once: for an allocation, when its address is known.
    const int plain_endpoint =
        operation.kind == Operation::Kind::allocate ? scope_end : scope_begin;
    if (callbacks.data_op_emi) {
      callbacks.data_op_emi(endpoint, target_task_, &target_, &operation_id_, kind, from.address,
                            from.device, to.address, to.device, operation.size, caller_);
    } else if (endpoint == plain_endpoint) {
      callbacks.data_op(target_.value, operation_id_, kind, from.address, from.device, to.address,
                        to.device, operation.size, caller_);
    }
  }

  const void* caller_ = nullptr;
  int target_kind_ = 0;  // An ompt_target_t.
  std::uint32_t device_ = 0;
  std::uint32_t teams_ = 0;
  ToolData* task_ = nullptr;
  ToolData* target_task_ = nullptr;
  ToolData target_ = {};
  Id operation_id_ = 0;

  // An activity is traced whole or not at all, and its records are handed over when it ends.
  bool is_traced_ = false;
  Id target_id_ = 0;
  Time started_;
  ReusedList<OperationName> names_;
  ReusedList<TimedPhase> phases_;
  ReusedList<v2::Interval> times_;
  ReusedList<ompt::Record> records_;
};

}  // namespace

bool connect_tool() {
  static constinit Connection connection{take_callbacks, forget_tool, {}};
  if (void* function = dlsym(RTLD_DEFAULT, "ompt_libomp_connect"))
    reinterpret_cast<void (*)(Connection*)>(function)(&connection);
  return &tool() != &no_tool;
}

bool has_tool() { return is_tool_loaded; }

std::unique_ptr<Observer> make_tool_observer() { return std::make_unique<ToolObserver>(); }

}  // namespace baton::observe
