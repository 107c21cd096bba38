// An image on one device, set up as LLVM's device runtime expects. One thread at a time; the kernel
// plans that it hands out are for any thread, and live as long as it does.
#pragma once

#include <unordered_map>

#include "common/engine/job.h"
#include "common/image/kernel_plan.h"
#include "common/image/offload_image.h"

namespace baton {
namespace rpc {
class Server;
}

class LoadedImage {
 public:
  // A function that device code may call through its host address, or a class's table of virtual
  // functions, any word of which an object may point to.
  struct IndirectFunction {
    const void* host_address;
    std::string device_pointer_name;  // A global that holds the function's device address.
    std::size_t table_bytes = 0;      // 0 for a function.
  };

  struct Placement {
    std::uint32_t device_number = 0;
    std::uint32_t device_count = 1;
    std::span<const IndirectFunction> indirect_functions;
    std::string owner;  // The library that holds the image, for messages.
  };

  // Loads the code, compiled first if it is bitcode, writes its device environment, and serves its
  // RPC client if it has one. Constructors are the caller's next step.
  static Result<std::unique_ptr<LoadedImage>> load_and_wait(DeviceContext& context,
                                                            const OffloadImage& image,
                                                            const Placement& placement);
  ~LoadedImage();

  Module& module() { return *module_; }

  // Resolved, with a wait, on the first call for each name.
  Result<const KernelPlan*> wait_for_kernel(const std::string& name);

  Result<std::byte*> wait_for_address(const IndirectFunction& function);

  // The device's side of a `declare target` variable. Fails if it is absent, or too small.
  Result<Global> variable(const std::string& name, std::size_t host_size);

  Result<> write_and_wait(const Global& global, const void* value, std::size_t size);

  // Runs a kernel without parameters on one thread: a constructor or destructor of clang 16 or 17.
  Result<> run_and_wait(const std::string& kernel);

 private:
  LoadedImage(DeviceContext& context, std::unique_ptr<Module> module, const OffloadImage& image,
              std::string description);

  Result<> write_device_environment(const Placement& placement);
  Result<Global> write_indirect_table(std::span<const IndirectFunction> functions);
  Result<> provide_heap();
  Result<> serve_rpc_clients(const Placement& placement);
  Result<std::optional<Global>> find_global(const std::string& name);
  Result<> read_traits(KernelPlan& plan);
  Result<void*> allocate(std::size_t size);

  DeviceContext& context_;
  std::unique_ptr<Module> module_;
  const std::string description_;
  const bool shares_reduction_scratch_;
  std::mutex reduction_scratch_;
  Job job_;
  std::vector<Global> allocations_;
  std::vector<std::unique_ptr<rpc::Server>> rpc_servers_;
  std::unordered_map<std::string, KernelPlan> kernels_;
};

}  // namespace baton
