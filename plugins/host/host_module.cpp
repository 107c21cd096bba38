#include "plugins/host/host_module.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <unordered_map>

#include "plugins/host/loader_checks.h"

namespace baton::host {
namespace {

bool is_under_debugger() {
  const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  std::array<char, 512> status = {};
  const bool was_read = read(file, status.data(), status.size() - 1) > 0;
  close(file);
  const char* tracer = std::strstr(status.data(), "TracerPid:");
  return was_read && tracer && std::atoi(tracer + std::strlen("TracerPid:")) != 0;
}

// An image's bytes as a file that has no name.
class ImageFile {
 public:
  ImageFile() = default;
  ImageFile(const ImageFile&) = delete;

  // A program may close all its descriptors, and the number may then stand for a file of its own.
  ~ImageFile() {
    struct stat now = {};
    if (fstat(descriptor_, &now) == 0 && now.st_dev == status_.st_dev &&
        now.st_ino == status_.st_ino)
      close(descriptor_);
  }

  Result<> create(Image image) {
    descriptor_ = memfd_create("baton-image", MFD_CLOEXEC);
    if (descriptor_ < 0) return fail("memfd_create failed: {}", std::strerror(errno));
    if (fstat(descriptor_, &status_) != 0) return fail("fstat failed: {}", std::strerror(errno));
    while (!image.empty()) {
      const ssize_t written = write(descriptor_, image.data(), image.size());
      if (written < 0 && errno != EINTR)
        return fail("writing the image to memory failed: {}", std::strerror(errno));
      image = image.subspan(std::max<ssize_t>(written, 0));
    }
    return {};
  }

  // The loader takes a path that it has seen for the object that it loaded then, and descriptors
  // are reused. So the path spells out the file's inode number, in steps that lead nowhere.
  std::string unique_path() const {
    std::string steps;
    for (ino_t rest = status_.st_ino; rest != 0; rest /= 2) steps += rest % 2 == 0 ? "./" : ".//";
    return fmt::format("/proc/{}/fd/{}{}", process_folder(), steps, descriptor_);
  }

 private:
  // To a debugger, "self" would be the debugger. In a container, getpid() may not match /proc.
  static std::string process_folder() {
    std::array<char, 32> name = {};
    return readlink("/proc/self", name.data(), name.size() - 1) > 0 ? name.data() : "self";
  }

  int descriptor_ = -1;
  struct stat status_ = {};
};

class HostModule final : public Module {
 public:
  HostModule() = default;
  HostModule(const HostModule&) = delete;

  ~HostModule() override {
    if (handle_) dlclose(handle_);
  }

  Result<> load(Image image) {
    const ElfFile file = BATON_TRY(ElfFile::parse(image));
    BATON_TRY(check_for_loader(file, image));
    BATON_TRY(image_file_.emplace().create(image));
    handle_ = dlopen(image_file_->unique_path().c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle_) return fail("dlopen of the x86-64 image failed: {}", dlerror());
    // A debugger reads symbols through that path when it needs them. Nobody else needs the file.
    if (!is_under_debugger()) image_file_.reset();
    link_map* map = nullptr;
    if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0)
      return fail("dlinfo of the x86-64 image failed: {}", dlerror());
    base_ = map->l_addr;

    for (const auto& [name, entry] : file.symbols(SHT_DYNSYM))
      if (entry.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(entry.st_info) != STT_TLS)
        definitions_.emplace(
            name, Global{reinterpret_cast<void*>(base_ + entry.st_value), entry.st_size});
    return bind_to_own_definitions(file);
  }

  Result<const Kernel*> find_kernel(const std::string& name) override {
    const auto found = definitions_.find(name);
    if (found == definitions_.end()) return nullptr;
    const std::lock_guard lock(kernels_mutex_);
    const auto [kernel, is_new] = kernels_.try_emplace(name);
    if (is_new) kernel->second.function = found->second.address;
    return &kernel->second;
  }

  Result<std::optional<Global>> find_global(const std::string& name) override {
    const auto found = definitions_.find(name);
    return found == definitions_.end() ? std::nullopt : std::optional(found->second);
  }

  Result<> redirect_import(const std::string& name, void* function) override {
    for (auto [slot, end] = import_slots_.equal_range(name); slot != end; ++slot)
      BATON_TRY(write_slot(slot->second, function));
    return {};
  }

  // The dynamic loader runs them.
  Result<> wait_for_constructors() override { return {}; }
  Result<> wait_for_destructors() override { return {}; }

 private:
  // Clang 16 links images without -Bsymbolic, which would let the host's variables stand in for
  // the device's. This also notes where the image keeps the addresses of what it imports.
  Result<> bind_to_own_definitions(const ElfFile& file) {
    find_read_only_slots(file);
    for (const auto& section : file.sections()) {
      if (section.sh_type != SHT_RELA || section.sh_link >= file.sections().size()) continue;
      const Elf64_Shdr& table = file.sections()[section.sh_link];
      if (table.sh_link >= file.sections().size()) continue;
      const Bytes names = file.contents(file.sections()[table.sh_link]);
      for (std::size_t at = 0; const auto row = read_at<Elf64_Rela>(file.contents(section), at);
           at += sizeof *row) {
        const auto type = ELF64_R_TYPE(row->r_info);
        const auto symbol =
            read_at<Elf64_Sym>(file.contents(table), ELF64_R_SYM(row->r_info) * sizeof(Elf64_Sym));
        if (!symbol || (type != R_X86_64_GLOB_DAT && type != R_X86_64_JUMP_SLOT)) continue;
        auto** slot = reinterpret_cast<void**>(base_ + row->r_offset);
        if (symbol->st_shndx == SHN_UNDEF) {
          import_slots_.emplace(string_at(names, symbol->st_name).value_or(""), slot);
        } else if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC) {
          BATON_TRY(write_slot(slot, reinterpret_cast<void*>(base_ + symbol->st_value)));
        }
      }
    }
    return {};
  }

  void find_read_only_slots(const ElfFile& file) {
    for (const Elf64_Phdr& segment : file.segments()) {
      if (segment.p_type != PT_GNU_RELRO) continue;
      read_only_begin_ = page_of(base_ + segment.p_vaddr);
      read_only_end_ = page_of(base_ + segment.p_vaddr + segment.p_memsz);
    }
  }

  Result<> write_slot(void** slot, void* value) const {
    if (*slot == value) return {};
    const std::uintptr_t page = page_of(reinterpret_cast<std::uintptr_t>(slot));
    const auto protect = [&](int access) -> Result<> {
      if (page < read_only_begin_ || page >= read_only_end_) return {};
      if (mprotect(reinterpret_cast<void*>(page), getpagesize(), access) == 0) return {};
      return fail("mprotect of the x86-64 image failed: {}", std::strerror(errno));
    };
    BATON_TRY(protect(PROT_READ | PROT_WRITE));
    *slot = value;
    return protect(PROT_READ);
  }

  static std::uintptr_t page_of(std::uintptr_t address) {
    return address - address % getpagesize();
  }

  std::optional<ImageFile> image_file_;
  void* handle_ = nullptr;
  std::uintptr_t base_ = 0;
  std::uintptr_t read_only_begin_ = 0;
  std::uintptr_t read_only_end_ = 0;
  std::unordered_map<std::string, Global> definitions_;
  std::unordered_multimap<std::string, void**> import_slots_;
  std::mutex kernels_mutex_;
  std::unordered_map<std::string, HostKernel> kernels_;
};

}  // namespace

Result<> check_shared_object(Image image) {
  const ElfFile file = BATON_TRY(ElfFile::parse(image));
  if (file.header().e_machine != EM_X86_64 || file.header().e_type != ET_DYN)
    return fail("the image is no x86-64 shared object");
  return {};
}

Result<std::unique_ptr<Module>> load_module(Image image) {
  BATON_TRY(check_shared_object(image));
  auto module = std::make_unique<HostModule>();
  BATON_TRY(module->load(image));
  return module;
}

}  // namespace baton::host
