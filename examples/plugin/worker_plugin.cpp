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
#include "baton/v2/plugin.h"

namespace {

using namespace baton;

constexpr std::uint32_t batches_in_flight = 8;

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

// A batch's lists are gone once `submit` returns, so its thread gets copies.
struct Work {
  std::vector<std::shared_future<void>> predecessors;
  std::vector<Copy> uploads;
  std::vector<v2::Fill> fills;
  std::vector<Copy> downloads;
  const WorkerKernel* kernel = nullptr;
  Arguments arguments{};
  std::promise<void> uploaded;
};

void run(Work work) {
  for (const auto& predecessor : work.predecessors)
    if (predecessor.valid()) predecessor.wait();
  for (const Copy& upload : work.uploads) std::memcpy(upload.to, upload.from, upload.size);
  for (const v2::Fill& fill : work.fills)
    std::memset(fill.to, std::to_integer<int>(fill.value), fill.size);
  work.uploaded.set_value();
  if (work.kernel) work.kernel->call(work.arguments);
  for (const Copy& download : work.downloads)
    std::memcpy(download.to, download.from, download.size);
}

class WorkerQueue final : public v2::Queue {
 public:
  ~WorkerQueue() override { static_cast<void>(wait(latest_)); }

  Result<v2::Ticket> submit(const v2::Batch& batch) override {
    Work work{.predecessors = {find(latest_).done},
              .uploads = {batch.uploads.begin(), batch.uploads.end()},
              .fills = {batch.fills.begin(), batch.fills.end()},
              .downloads = {batch.downloads.begin(), batch.downloads.end()}};
    for (const auto& [queue, ticket] : batch.after)
      work.predecessors.push_back(static_cast<WorkerQueue*>(queue)->find(ticket).done);
    if (const Launch* launch = batch.launch) {
      if (launch->arguments.size() > work.arguments.size())
        return fail("a kernel may have {} arguments at most", work.arguments.size());
      work.kernel = static_cast<const WorkerKernel*>(launch->kernel);
      std::ranges::copy(launch->arguments, work.arguments.begin());
    }

    Record record{.ticket = {latest_.number + 1}, .uploaded = work.uploaded.get_future()};
    Record& place = records_[record.ticket.number % batches_in_flight];
    BATON_TRY(wait(place.ticket));
    try {
      record.done = std::async(std::launch::async, run, std::move(work));
    } catch (const std::system_error& error) {
      return fail(ErrorKind::out_of_resources, "no thread can be started: {}", error.what());
    }
    const std::lock_guard guard(mutex_);
    place = record;
    return latest_ = record.ticket;
  }

  Result<bool> poll(v2::Ticket ticket) override {
    const auto done = find(ticket).done;
    return !done.valid() || done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  Result<> wait(v2::Ticket ticket) override {
    if (const auto done = find(ticket).done; done.valid()) done.wait();
    return {};
  }

  Result<> wait_for_uploads(v2::Ticket ticket) override {
    if (const auto uploaded = find(ticket).uploaded; uploaded.valid()) uploaded.wait();
    return {};
  }

  // A device need not be able to time its work.
  v2::BatchTimes times(v2::Ticket /*ticket*/) override { return {}; }
  void* native_handle() override { return this; }

 private:
  struct Record {
    v2::Ticket ticket;
    std::shared_future<void> uploaded;
    std::shared_future<void> done;
  };

  // For any thread. A batch that has lost its place has completed, and gives an empty record.
  Record find(v2::Ticket ticket) {
    const std::lock_guard guard(mutex_);
    const Record& record = records_[ticket.number % batches_in_flight];
    return record.ticket == ticket ? record : Record{};
  }

  v2::Ticket latest_;
  std::mutex mutex_;
  std::array<Record, batches_in_flight> records_;
};

class WorkerDevice final : public v2::Device {
 public:
  Routes routes() const override { return {}; }
  NativeHandles native_handles() override { return {}; }

  Result<void*> allocate(MemoryKind /*kind*/, std::size_t size, std::size_t alignment) override {
    void* address = nullptr;
    if (posix_memalign(&address, alignment, size) == 0) return address;
    return fail(ErrorKind::out_of_resources, "there is no room for {} bytes", size);
  }

  void release(MemoryKind /*kind*/, void* address, std::size_t /*size*/) override { free(address); }

  // Refusing these is allowed: the runtime then copies through its staging memory.
  Result<void*> lock(void* /*host*/, std::size_t /*size*/) override { return fail("no locking"); }
  void unlock(void* /*host*/) override {}
  void* find_pinned(const void* /*host*/, std::size_t /*size*/) override { return nullptr; }
  Result<bool> reach(v2::Device& owner, const void* /*address*/) override { return &owner == this; }

  Result<std::unique_ptr<Module>> load(Image image) override {
    auto module = std::make_unique<WorkerModule>();
    BATON_TRY(module->load(image));
    return module;
  }

  Result<std::unique_ptr<v2::Queue>> create_queue(QueueUse /*use*/) override {
    return std::make_unique<WorkerQueue>();
  }
};

class WorkerPlugin final : public v2::Plugin {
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

  v2::DeviceProperties properties(std::size_t /*device*/) const override {
    return {.runs_host_code = true, .batches_in_flight = batches_in_flight};
  }

  Result<> check_image(std::size_t /*device*/, Image image) const override {
    BATON_TRY(ElfFile::parse(image));
    return {};
  }

  Result<std::unique_ptr<v2::Device>> open(std::size_t /*device*/,
                                           const DeviceOptions& /*options*/) override {
    return std::make_unique<WorkerDevice>();
  }
};

}  // namespace

baton::v2::Plugin* baton_create_plugin_v2(const baton::v2::GpuPolicy* /*policy*/) {
  return new (std::nothrow) WorkerPlugin;
}
