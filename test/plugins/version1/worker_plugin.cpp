// A small but whole plugin. Its one device runs x86-64 images, each batch on a thread of its own,
// so to the runtime it is asynchronous like a GPU.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <map>
#include <mutex>
#include <tuple>

#include "baton/elf.h"
#include "baton/plugin.h"

namespace {

using namespace baton;

// On x86-64 a function ignores arguments beyond its own, so every kernel gets this many.
using Arguments = std::array<std::uint64_t, 64>;

struct WorkerKernel : Kernel {
  void* function = nullptr;

  void call(const Arguments& arguments) const {
    std::apply(
        [this](auto... value) {
          reinterpret_cast<void (*)(decltype(value)...)>(function)(value...);
        },
        arguments);
  }
};

class WorkerModule final : public Module {
 public:
  ~WorkerModule() override {
    if (library_) dlclose(library_);
    if (file_ >= 0) close(file_);
  }

  // The file stays open, since the loader knows libraries by name and would mistake the next one.
  Result<> load(Image image) {
    file_ = memfd_create("image", MFD_CLOEXEC);
    if (file_ < 0 || write(file_, image.data(), image.size()) != std::ssize(image))
      return fail("the image cannot be stored: {}", std::strerror(errno));
    library_ = dlopen(fmt::format("/proc/self/fd/{}", file_).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library_) return fail("dlopen failed: {}", dlerror());
    return {};
  }

  Result<const Kernel*> find_kernel(const std::string& name) override {
    void* function = dlsym(library_, name.c_str());
    if (!function) return nullptr;
    const std::lock_guard guard(mutex_);
    return &kernels_.try_emplace(name, WorkerKernel{{}, function}).first->second;
  }

  Result<std::optional<Global>> find_global(const std::string& name) override {
    void* address = dlsym(library_, name.c_str());
    Dl_info place;
    void* symbol = nullptr;
    if (!address || !dladdr1(address, &place, &symbol, RTLD_DL_SYMENT) || !symbol)
      return std::nullopt;
    return Global{address, static_cast<const Elf64_Sym*>(symbol)->st_size};
  }

  // dlopen and dlclose run them.
  Result<> wait_for_constructors() override { return {}; }
  Result<> wait_for_destructors() override { return {}; }

 private:
  int file_ = -1;
  void* library_ = nullptr;
  std::mutex mutex_;
  std::map<std::string, WorkerKernel> kernels_;
};

class WorkerQueue final : public Queue {
 public:
  // The batch's lists are gone once this returns, so the queue keeps copies.
  Result<> submit(const Batch& batch) override {
    kernel_ = nullptr;
    if (const Launch* launch = batch.launch) {
      if (launch->arguments.size() > arguments_.size())
        return fail("a kernel may have {} arguments at most", arguments_.size());
      kernel_ = static_cast<const WorkerKernel*>(launch->kernel);
      std::ranges::copy(launch->arguments, arguments_.begin());
    }
    uploads_.assign(batch.uploads.begin(), batch.uploads.end());
    downloads_.assign(batch.downloads.begin(), batch.downloads.end());
    try {
      done_ = std::async(std::launch::async, &WorkerQueue::run_batch, this);
    } catch (const std::system_error& error) {
      return fail(ErrorKind::out_of_resources, "no thread can be started: {}", error.what());
    }
    return {};
  }

  Result<bool> poll() override {
    return !done_.valid() || done_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  Result<> wait() override {
    if (done_.valid()) done_.get();
    return {};
  }

  void* native_handle() override { return this; }

 private:
  void run_batch() const {
    for (const Copy& upload : uploads_) std::memcpy(upload.to, upload.from, upload.size);
    if (kernel_) kernel_->call(arguments_);
    for (const Copy& download : downloads_) std::memcpy(download.to, download.from, download.size);
  }

  std::vector<Copy> uploads_;
  std::vector<Copy> downloads_;
  const WorkerKernel* kernel_ = nullptr;
  Arguments arguments_{};
  std::future<void> done_;
};

class WorkerDevice final : public Device {
 public:
  Routes routes() const override { return {}; }
  NativeHandles native_handles() override { return {}; }

  Result<void*> allocate(MemoryKind /*kind*/, std::size_t size) override {
    void* address = nullptr;
    if (posix_memalign(&address, allocation_alignment, size) == 0) return address;
    return fail(ErrorKind::out_of_resources, "there is no room for {} bytes", size);
  }

  void release(MemoryKind /*kind*/, void* address, std::size_t /*size*/) override { free(address); }

  // Refusing these is allowed: the runtime then copies through its staging memory.
  Result<void*> lock(void* /*host*/, std::size_t /*size*/) override { return fail("no locking"); }
  void unlock(void* /*host*/) override {}
  void* find_pinned(const void* /*host*/, std::size_t /*size*/) override { return nullptr; }
  Result<bool> reach(Device& owner, const void* /*address*/) override { return &owner == this; }

  Result<std::unique_ptr<Module>> load(Image image) override {
    auto module = std::make_unique<WorkerModule>();
    BATON_TRY(module->load(image));
    return module;
  }

  Result<std::unique_ptr<Queue>> create_queue(QueueUse /*use*/) override {
    return std::make_unique<WorkerQueue>();
  }
};

class WorkerPlugin final : public Plugin {
 public:
  bool recognizes(Image image) const override {
    const auto header = ElfFile::peek(image);
    return header && header->e_machine == EM_X86_64;
  }

  Result<std::vector<DeviceInfo>> discover() override {
    return std::vector<DeviceInfo>{{.vendor = Vendor::cpu,
                                    .name = "worker thread",
                                    .architecture = "x86_64",
                                    .uid = "WORKER-0",
                                    .driver = "none",
                                    .memory_bytes = std::uint64_t{1} << 30}};
  }

  Result<> check_image(std::size_t /*device*/, Image image) const override {
    BATON_TRY(ElfFile::parse(image));
    return {};
  }

  Result<std::unique_ptr<Device>> open(std::size_t /*device*/,
                                       const DeviceOptions& /*options*/) override {
    return std::make_unique<WorkerDevice>();
  }
};

}  // namespace

baton::Plugin* baton_create_plugin_v1() { return new (std::nothrow) WorkerPlugin; }
