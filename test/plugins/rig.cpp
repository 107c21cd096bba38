#include "test/plugins/rig.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "plugins/amdgpu/amdgpu_plugin.h"
#include "plugins/cuda/cuda_plugin.h"
#include "plugins/host/host_plugin.h"
#include "plugins/version1/adapted_plugin.h"
#include "test/support/offload.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

std::optional<std::size_t> baton::test::heap_allocations() { return std::nullopt; }

#else

namespace {
thread_local std::size_t allocation_count = 0;
}

void* operator new(std::size_t size) {
  ++allocation_count;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

std::optional<std::size_t> baton::test::heap_allocations() { return allocation_count; }

#endif

namespace baton::test {
namespace {

constexpr const char* own_process_marker = "PLUGINS_TEST_OWN_PROCESS";

void* load_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw std::runtime_error(dlerror());
  return library;
}

// The plugin's own dlopen then finds it by its soname.
void* load_simulator(const std::string& file) { return load_library(lib_dir() + "/sim/" + file); }

}  // namespace

testing::AssertionResult says(const Error* error, std::string_view words) {
  if (!error) return testing::AssertionFailure() << "it succeeded";
  if (error->message.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the error is: " << error->message;
}

ImageBytes read_image(const std::string& name) {
  const std::string text = read_file(BATON_IMAGE_DIR "/" + name + ".image");
  if (text.empty()) throw std::runtime_error("the image " + name + " was not built");
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::string external_plugin_path(const std::string& name) {
  return BATON_IMAGE_DIR "/" + name + "_plugin.so";
}

void run_tests(const std::string& filter, const Environment& environment) {
  const Command command{std::filesystem::read_symlink("/proc/self/exe"),
                        {"--gtest_brief=1", "--gtest_filter=" + filter},
                        environment};
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out.find(" 0 tests from"), std::string::npos) << outcome;
}

bool ran_in_own_processes(const std::vector<Environment>& environments) {
  if (std::getenv(own_process_marker)) return false;
  const auto& test = *testing::UnitTest::GetInstance()->current_test_info();
  for (Environment environment : environments) {
    environment[own_process_marker] = "1";
    run_tests(fmt::format("{}.{}", test.test_suite_name(), test.name()), environment);
  }
  return true;
}

Rig::Rig(const std::string& plugin_name) {
  if (plugin_name == "amdgpu") {
    // Over the simulated kernel driver, the plugin finds the real ROCr by itself.
    const char* kernel_driver = std::getenv("HSA_TOOLS_LIB");
    driver_ = kernel_driver ? load_library(kernel_driver) : load_simulator("libhsa-runtime64.so.1");
    plugin = amdgpu::create_plugin();
  } else if (plugin_name == "cuda") {
    driver_ = load_simulator("libcuda.so.1");
    load_library(BATON_IMAGE_DIR "/twin_carrier.so");
    plugin = cuda::create_plugin();
  } else if (plugin_name == "example") {
    void* create = dlsym(load_library(external_plugin_path(plugin_name)), "baton_create_plugin_v2");
    const v2::GpuPolicy policy;
    plugin.reset(reinterpret_cast<decltype(&baton_create_plugin_v2)>(create)(&policy));
  } else if (plugin_name == "version1") {
    void* create = dlsym(load_library(external_plugin_path(plugin_name)), "baton_create_plugin_v1");
    plugin = version1::adapt(
        std::unique_ptr<Plugin>(reinterpret_cast<decltype(&baton_create_plugin_v1)>(create)()));
  } else {
    plugin = host::create_plugin();
  }
  infos = must(plugin->discover());
}

Rig::Rig(const std::string& plugin_name, const std::string& image, const DeviceOptions& options)
    : Rig(plugin_name) {
  open(image, options);
}

Rig::~Rig() {
  queue.reset();
  for (const auto& [kind, address, size] : allocations_) device->release(kind, address, size);
}

void Rig::open(const std::string& image, const DeviceOptions& options) {
  device = must(plugin->open(0, options));
  module = must(device->load(read_image(image)));
  queue = create_queue();
}

void* Rig::allocate_bytes(MemoryKind kind, std::size_t size, std::size_t alignment) {
  void* address = must(device->allocate(kind, size, alignment));
  allocations_.push_back({kind, address, size});
  return address;
}

const Kernel* Rig::kernel(const std::string& name) const {
  const Kernel* found = must(module->find_kernel(name));
  if (!found) throw std::runtime_error("there is no kernel " + name);
  return found;
}

std::vector<Route> Rig::routes() const {
  std::vector<Route> offered;
  if (!infos.front().runs_in_submit) offered.push_back(Route::engine);
  if (device->routes().kernel) offered.push_back(Route::kernel);
  if (device->routes().pageable) offered.push_back(Route::pageable);
  return offered;
}

void* Rig::driver_function(const char* name) const {
  void* function = dlsym(driver_, name);
  if (!function) throw std::runtime_error(dlerror());
  return function;
}

std::int64_t Rig::counter(const std::string& key) const {
  using ReadCounter = std::int64_t(const char*);
  return reinterpret_cast<ReadCounter*>(driver_function("baton_sim_counter"))(key.c_str());
}

Counts Rig::count(const Counts& keys, const std::function<void()>& work) const {
  Counts counts = keys;
  for (auto& [key, value] : counts) value = counter(key);
  work();
  for (auto& [key, value] : counts) value = counter(key) - value;
  return counts;
}

}  // namespace baton::test
