// The parts of the AMDGPU plugin that need no driver: target ids, code objects and launch set-up.
#include <random>
#include <set>

#include "plugins/amdgpu/copy_kernel.h"
#include "plugins/amdgpu/copy_kernel_images.h"
#include "test/plugins/rig.h"
#include "test/support/expect.h"

namespace baton::amdgpu {
namespace {

using namespace std::string_literals;
using test::fails_with;
using test::ImageBytes;
using test::must;
using test::read_image;

std::vector<TargetId> isas(std::initializer_list<const char*> names) {
  std::vector<TargetId> list;
  for (const char* name : names) list.push_back(TargetId::parse("amdgcn-amd-amdhsa--"s + name));
  return list;
}

template <class T>
void write_at(ImageBytes& image, std::size_t offset, T value) {
  std::memcpy(&image.at(offset + sizeof value - 1) - (sizeof value - 1), &value, sizeof value);
}

TEST(AmdgpuTargets, CodeRunsWhereProcessorAndFeaturesFit) {
  const auto mi250 = isas({"gfx90a:sramecc+:xnack-"});
  const auto mi300 = isas({"gfx942:sramecc+:xnack+", "gfx9-4-generic:sramecc+:xnack+"});
  const auto navi = isas({"gfx1100", "gfx11-generic"});
  const auto navi_on_old_driver = isas({"gfx1100"});
  const struct {
    std::uint32_t flags;
    const char* text;
    const std::vector<TargetId>& agent;
    bool runs;
  } rows[] = {{0x53f, "gfx90a", mi250, true},
              {0x63f, "gfx90a:xnack-", mi250, true},
              {0x73f, "gfx90a:xnack+", mi250, false},
              {0xe3f, "gfx90a:sramecc+:xnack-", mi250, true},
              {0x93f, "gfx90a:sramecc-", mi250, false},
              {0x530, "gfx908", mi250, false},
              {0x1000151, "gfx9-generic", mi250, false},
              {0x74c, "gfx942:xnack+", mi300, true},
              {0x64c, "gfx942:xnack-", mi300, false},
              {0x53f, "gfx90a", mi300, false},
              {0x100055f, "gfx9-4-generic", mi300, true},
              {0x100065f, "gfx9-4-generic:xnack-", mi300, false},
              {0x041, "gfx1100", navi, true},
              {0x046, "gfx1101", navi, false},
              {0x1000054, "gfx11-generic", navi, true},
              {0x1000054, "gfx11-generic", navi_on_old_driver, false},
              {0x1000059, "gfx12-generic", navi, false}};
  for (const auto& row : rows) {
    const auto target = TargetId::from_elf_flags(row.flags);
    EXPECT_EQ(target.text(), row.text);
    EXPECT_EQ(TargetId::parse(row.text).text(), row.text);
    EXPECT_EQ(target.runs_on(row.agent), row.runs) << row.text << " on " << row.agent[0].text();
  }
}

TEST(AmdgpuTargets, AMismatchNamesBothSidesAndTheCure) {
  const auto image = read_image("gfx942");
  must(check_target(image, isas({"gfx942:sramecc+:xnack+"})));
  EXPECT_TRUE(fails_with(check_target(image, isas({"gfx90a:sramecc+:xnack-"})),
                         "the image is for gfx942:xnack+, and the GPU runs gfx90a:sramecc+:xnack-; "
                         "build with --offload-arch=gfx90a"));
  EXPECT_TRUE(fails_with(check_target(image, isas({"gfx942:sramecc+:xnack-"})), "HSA_XNACK=1"));
}

TEST(AmdgpuTargets, TheMetadataNamesAProcessorNewerThanOurTable) {
  auto image = read_image("gfx1100");
  write_at<std::uint32_t>(image, offsetof(Elf64_Ehdr, e_flags), 0xfe);
  must(check_target(image, isas({"gfx1100"})));
  EXPECT_TRUE(fails_with(check_target(image, isas({"gfx1101"})), "is for gfx1100"));
}

TEST(AmdgpuCopyKernels, EveryBuildIsPlainAndLoadsOnOldDrivers) {
  std::set<std::string> processors;
  for (const Image image : copy_kernel_images()) {
    const auto object = must(CodeObject::parse(image));
    const auto name = object.target.text();
    SCOPED_TRACE(name);
    processors.insert(name);
    const std::string_view text(reinterpret_cast<const char*>(image.data()), image.size());
    EXPECT_EQ(TargetId::from_elf_flags(ElfFile::peek(image)->e_flags).text(), name);
    EXPECT_NE(text.find("amdgcn-amd-amdhsa--" + name), std::string_view::npos);
    EXPECT_EQ(object.version, name.ends_with("generic") ? 6 : 4);
    const auto& kernel = object.kernels.at("baton_copy");
    EXPECT_EQ(kernel.metadata.kernarg_bytes, kernel.explicit_bytes) << "it has hidden arguments";
    EXPECT_EQ(kernel.private_bytes + kernel.shared_bytes, 0);
    EXPECT_FALSE(kernel.has_dynamic_stack);
  }
  for (const char* name : {"gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010",
                           "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx11-generic"})
    EXPECT_TRUE(processors.contains(name)) << name;
}

// Builds the copy kernel, or assembles `source`, as plugins/amdgpu/CopyKernels.cmake would.
std::string compile_copy_kernel(int clang, const std::string& processor, const std::string& source,
                                const std::string& last_step = "-c") {
  const test::TemporaryFolder folder;
  const std::string output = folder.path() + "/output";
  const std::string version = processor.ends_with("generic") ? "6" : "4";
  test::expect_end(
      {test::toolchain_dir(clang) + "/bin/clang",
       {"--target=amdgcn-amd-amdhsa", "-nogpulib", "-mcpu=" + processor, "-O2", "-w",
        "-cl-no-stdinc", "-mcode-object-version=" + version, last_step, source, "-o", output}},
      0);
  return test::read_file(output);
}

std::string section_of(std::string_view object, std::string_view name) {
  const auto file = must(ElfFile::parse(std::as_bytes(std::span(object))));
  for (const auto& section : file.sections())
    if (file.name(section) == name)
      return std::string(object.substr(section.sh_offset, section.sh_size));
  throw std::runtime_error("no such section");
}

// Clang 19 does not know gfx950, so that build is gfx942's under another name. A newer clang
// confirms that it may be.
class AmdgpuGfx950CopyKernel : public testing::Test {
 protected:
  static constexpr int newer_clang = 22;

  void SetUp() override {
    for (const int clang : {19, newer_clang})
      if (const auto why = test::Program{"", clang}.missing(); !why.empty()) GTEST_SKIP() << why;
  }

  const std::string source_ = test::source_dir() + "/plugins/amdgpu/device/copy_kernel.cl";
};

TEST_F(AmdgpuGfx950CopyKernel, IsWhatAnAssemblerForGfx950MakesOfIt) {
  std::string ours;
  for (const Image image : copy_kernel_images())
    if (must(CodeObject::parse(image)).target.processor == "gfx950")
      ours.assign(reinterpret_cast<const char*>(image.data()), image.size());
  ASSERT_FALSE(ours.empty());

  const test::TemporaryFolder folder;
  const std::string assembly = folder.path() + "/copy_kernel.s";
  std::string text = compile_copy_kernel(19, "gfx942", source_, "-S");
  for (std::size_t at = 0; (at = text.find("--gfx942")) != std::string::npos;)
    text.replace(at, 8, "--gfx950");
  test::write_file(assembly, text);
  const std::string theirs = compile_copy_kernel(newer_clang, "gfx950", assembly);

  const auto flags_of = [](const std::string& object) {
    return must(ElfFile::parse(std::as_bytes(std::span(object)))).header().e_flags;
  };
  // The linker has yet to fill in their descriptor's offset of the code.
  const auto descriptor_of = [](const std::string& object) {
    return section_of(object, ".rodata").substr(0, 64).erase(16, 8);
  };
  EXPECT_EQ(flags_of(ours), flags_of(theirs));
  EXPECT_EQ(descriptor_of(ours), descriptor_of(theirs));
  EXPECT_EQ(section_of(ours, ".text"), section_of(theirs, ".text"));
  EXPECT_EQ(section_of(ours, ".note"), section_of(theirs, ".note"));
}

// An assembler would not notice if gfx950 needed more waits between two instructions.
TEST_F(AmdgpuGfx950CopyKernel, ACompilerThatKnowsBothGivesThemTheSameCode) {
  const auto code_for = [&](const char* processor) {
    return section_of(compile_copy_kernel(newer_clang, processor, source_), ".text");
  };
  const std::string for_gfx942 = code_for("gfx942");
  EXPECT_EQ(code_for("gfx950"), for_gfx942);
  EXPECT_EQ(code_for("gfx9-4-generic"), for_gfx942);
}

TEST(AmdgpuCopyKernels, CopiesExactlyOnEachGpuThatTheSimulatorRuns) {
  if (test::ran_in_own_processes({{{"BATON_SIM_ARCH", "gfx90a"}},
                                  {{"BATON_SIM_ARCH", "gfx942"}},
                                  {{"BATON_SIM_ARCH", "gfx950"}},
                                  {{"BATON_SIM_ARCH", "gfx950:nogeneric"}}}))
    return;
  test::Rig rig("amdgpu");
  rig.device = must(rig.plugin->open(0, {}));
  rig.queue = must(rig.device->create_queue(QueueUse::batches));
  ASSERT_TRUE(rig.device->routes().kernel);

  // Several pieces, with ragged ends.
  constexpr std::size_t size = 10'007;
  constexpr std::size_t margin = 5;
  auto* sent = rig.allocate<std::uint8_t>(MemoryKind::pinned, size);
  auto* on_device = rig.allocate<std::uint8_t>(MemoryKind::device, size + 3) + 3;
  auto* received = rig.allocate<std::uint8_t>(MemoryKind::pinned, size + 2 * margin);
  std::vector<std::uint8_t> expected(size + 2 * margin);
  std::ranges::copy(expected, received);
  for (std::size_t i = 0; i < size; ++i) expected[margin + i] = sent[i] = 1 + i % 251;

  const Copy up{on_device, sent, size, Route::kernel};
  const Copy down{received + margin, on_device, size, Route::kernel};
  const test::Counts counts{{"dispatches", 2}, {"doorbells", 1}, {"engine_copies", 0}};
  EXPECT_EQ(rig.count(counts, [&] { rig.run({.uploads = {&up, 1}, .downloads = {&down, 1}}); }),
            counts);
  EXPECT_EQ(std::vector(received, received + expected.size()), expected);
}

TEST(AmdgpuKernels, SetUpFollowsTheImageAndTheAgent) {
  for (const auto& [name, wave_size] : {std::pair{"gfx942", 64U}, std::pair{"gfx1100", 32U}}) {
    SCOPED_TRACE(name);
    const auto image = read_image(name);
    const auto object = must(CodeObject::parse(image));
    const DeviceInfo device{.max_group_size = 1024, .max_shared_bytes = 64 << 10};
    const auto create = [&](const char* kernel, const DeviceOptions& options) {
      return LoadedKernel::create(kernel, object.kernels.at(kernel), object.version, 0x1000, device,
                                  options);
    };
    const auto packet_for = [](const LoadedKernel& kernel) {
      hsa_kernel_dispatch_packet_t packet{};
      kernel.write_dispatch({.dynamic_shared_bytes = 1000}, nullptr, packet);
      return packet;
    };
    const auto shared = must(create("use_shared", {}));
    EXPECT_EQ(shared.info.wave_size, wave_size);
    EXPECT_EQ(shared.info.max_group_size, 1024);
    EXPECT_EQ(packet_for(shared).group_segment_size, 256 + 1000);
    EXPECT_EQ(packet_for(shared).private_segment_size, 0);

    const auto frame = object.kernels.at("recurse").private_bytes;
    EXPECT_EQ(packet_for(must(create("recurse", {}))).private_segment_size, frame + (16 << 10));
    EXPECT_EQ(create("recurse", {.stack_bytes = 200'000}).has_value(), wave_size == 32);
    EXPECT_TRUE(fails_with(create("recurse", {.stack_bytes = ~0UL}), "of stack per thread"));
    EXPECT_TRUE(fails_with(create("take_wide", {}), "has 24 bytes"));
  }
}

TEST(AmdgpuImages, OnlyAClientsSymbolMeansThatAServerIsNeeded) {
  const auto plain = read_image("v5");
  const std::string_view text(reinterpret_cast<const char*>(plain.data()), plain.size());
  ASSERT_NE(text.find("hidden_hostcall_buffer"), std::string_view::npos);
  EXPECT_EQ(must(CodeObject::parse(plain)).host_services.required, "");
  EXPECT_EQ(must(CodeObject::parse(read_image("hostcall"))).host_services.required,
            "needs_hostcall_buffer");
}

TEST(AmdgpuImages, EachKindOfDamageIsNamed) {
  const auto whole = read_image("v5");
  const auto file = must(ElfFile::parse(whole));
  const auto section = [&](std::string_view name) {
    for (const auto& each : file.sections())
      if (file.name(each) == name) return &each;
    throw std::runtime_error("no such section");
  };
  const auto header_of = [&](std::string_view name) {
    return file.header().e_shoff + (section(name) - file.sections().data()) * sizeof(Elf64_Shdr);
  };
  const auto first_symbol = section(".dynsym")->sh_offset + sizeof(Elf64_Sym);
  const auto relocation = section(".rela.dyn")->sh_offset;
  const auto note = section(".note")->sh_offset;
  const auto first_load = file.header().e_phoff + sizeof(Elf64_Phdr);
  const auto descriptor = section(".rodata")->sh_offset;
  const struct {
    std::size_t offset;
    std::uint32_t value;
    const char* words;
  } rows[] = {
      {EI_ABIVERSION, 1, "version 3 code object"},
      {EI_ABIVERSION, 5, "version 7 code object"},
      {EI_OSABI, 0, "not a linked code object"},
      {first_load + offsetof(Elf64_Phdr, p_memsz), 1, "impossible size"},
      {first_load + offsetof(Elf64_Phdr, p_memsz), 1 << 30, "segments overlap"},
      {header_of(".text") + offsetof(Elf64_Shdr, sh_name), 1 << 20, "has no name"},
      {header_of(".text") + offsetof(Elf64_Shdr, sh_addr), 1 << 20, "outside"},
      {header_of(".dynsym") + offsetof(Elf64_Shdr, sh_link), 99, "links to no section"},
      {header_of(".dynsym") + offsetof(Elf64_Shdr, sh_entsize), 0, "symbols of the wrong size"},
      {header_of(".note") + offsetof(Elf64_Shdr, sh_type), SHT_PROGBITS, "no kernel metadata"},
      {first_symbol + offsetof(Elf64_Sym, st_name), 1 << 20, "symbol without a name"},
      {first_symbol + offsetof(Elf64_Sym, st_value), 1 << 20, "symbol outside its section"},
      {relocation + offsetof(Elf64_Rela, r_offset), 1 << 20, "relocates outside"},
      {relocation + offsetof(Elf64_Rela, r_info) + 4, 999, "against no symbol"},
      {note + offsetof(Elf64_Nhdr, n_descsz), 1 << 20, "note runs past"},
      {note + offsetof(Elf64_Nhdr, n_descsz), 100, "cut short"},
      {descriptor + 8, 1 << 30, "argument block of impossible size"},
      {descriptor + 16, 1 << 30, "starts outside the code"}};
  for (const auto& row : rows) {
    auto image = whole;
    write_at(image, row.offset, row.value);
    EXPECT_TRUE(fails_with(CodeObject::parse(image), row.words)) << row.words;
  }
}

TEST(AmdgpuImages, HostileMetadataCostsNoMemory) {
  const auto kernel = "\x81\xae"s + "amdhsa.kernels" + "\x91";
  const auto size = "\x81\xb5"s + ".kernarg_segment_size";
  const std::pair<std::string, const char*> rows[] = {
      {"\xdd\xff\xff\xff\xff", "cut short"},
      {"\xdb\xff\xff\xff\xff", "cut short"},
      {"\xc1", "not MessagePack"},
      {std::string(100'000, '\x91'), "nested too deeply"},
      {"\x81\x90\x01", "key is not a string"},
      {kernel + "\x80", "no descriptor symbol"},
      {kernel + size + "\xff", "negative"},
      {kernel + size + "\xcf" + std::string(8, '\x01'), "too large"},
      {kernel + "\x81\xa5.args\x91\x80", "argument has no kind"}};
  for (const auto& [note, words] : rows) {
    Metadata metadata;
    EXPECT_TRUE(fails_with(read_metadata(std::as_bytes(std::span(note)), metadata), words))
        << words;
  }
}

TEST(AmdgpuImages, EveryTruncationIsRefused) {
  const auto whole = read_image("v5");
  for (std::size_t size = 0; size < whole.size(); ++size)
    ASSERT_FALSE(CodeObject::parse(Image(whole).first(size))) << size;
}

TEST(AmdgpuImages, WhatSurvivesRandomDamageStaysInsideItsArgumentBlock) {
  const auto whole = read_image("v5");
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::minstd_rand random(seed + 1);
    auto image = whole;
    for (int i = 0; i < 4; ++i) image[random() % image.size()] = static_cast<std::byte>(random());
    const auto object = CodeObject::parse(image);
    if (!object) continue;
    for (const auto& [name, kernel] : object->kernels)
      for (const auto [offset, size] : kernel.metadata.parameters)
        ASSERT_LE(std::uint64_t{offset} + size, kernel.metadata.kernarg_bytes) << "seed " << seed;
  }
}

}  // namespace
}  // namespace baton::amdgpu
