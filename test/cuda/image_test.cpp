// The plugin's reading of images, most of them made by the toolkit's own programs.
#include "plugins/cuda/image.h"

#include "baton/elf.h"
#include "test/cuda/support.h"
#include "tools/tune/round_trip.h"

namespace baton::test {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;

std::string ptx_for(const std::string& target) {
  return "// .target sm_10\n/* */ .version 8.8\n.target " + target +
         "\n.address_size 64\n.visible .entry nothing() { ret; }\n";
}

std::string cubin_for(const std::string& target) {
  return run_toolkit("ptxas", {"-arch=" + target, "INPUT", "-o", "OUTPUT"}, ptx_for(target));
}

// The same code as the member of each kind and architecture.
std::string fatbin_of(const std::string& code, const Names& members, const char* compression) {
  Names arguments = {"--create=OUTPUT", "--64", compression};
  for (const std::string& member : members)
    arguments.push_back("--image3=" + member + ",file=INPUT");
  return run_toolkit("fatbinary", arguments, code);
}

// From a buffer of the exact size, so that a sanitizer sees any read beyond it.
Result<cuda::ImageContents> inspect(std::string_view image) {
  const std::vector<char> exact(image.begin(), image.end());
  return cuda::inspect_image(std::as_bytes(std::span(exact)));
}

// Which of some GPUs the image runs on.
std::string gpus_for(const std::string& image) {
  EXPECT_TRUE(cuda::looks_like_image(as_image(image)));
  std::string gpus;
  for (const unsigned sm : {75, 80, 86, 90, 100, 103, 120})
    if (cuda::check_targets(must(inspect(image)), sm)) gpus += ' ' + std::to_string(sm);
  return gpus;
}

TEST(PtxImage, RunsOnLaterGpusUnlessItsTargetHasASuffix) {
  EXPECT_EQ(gpus_for(ptx_for("sm_86")), " 86 90 100 103 120");
  EXPECT_EQ(gpus_for(ptx_for("sm_90a") + '\0'), " 90");
  EXPECT_EQ(gpus_for(ptx_for("sm_100f, debug")), " 100 103");
}

TEST(PtxImage, ListsEachConstructorOnceByPriority) {
  const auto contents = must(inspect(ptx_for("sm_90") + R"(
      .visible .const .u64 __init_array_object_b_$_cpp_1f_65535 = b;
      .visible .const .u64 __init_array_object_a_1f_101 = a;  // __init_array_object_c_1f_1
      .visible .const .u64 __fini_array_object_d_1f_65535 = d;
      .global .u64 used[1] = {generic(__init_array_object_a_1f_101)};)"));
  EXPECT_EQ(contents.constructors,
            (Names{"__init_array_object_a_1f_101", "__init_array_object_b_$_cpp_1f_65535"}));
  EXPECT_EQ(contents.destructors, Names{"__fini_array_object_d_1f_65535"});
  EXPECT_FALSE(contents.may_print);
}

TEST(PtxImage, AnRpcClientIsNoticed) {
  const auto services = [](const std::string& name) {
    return must(inspect(ptx_for("sm_90") + ".visible .global .b8 " + name + "[552];"))
        .host_services;
  };
  EXPECT_TRUE(services("__llvm_rpc_client").has_rpc_client);
  EXPECT_TRUE(services("__llvm_rpc_client").check());
  EXPECT_FALSE(services("table").has_rpc_client);
}

TEST(PtxImage, DamageIsNamed) {
  EXPECT_TRUE(has(error_of(inspect(".version 8.0\n")), "no .target"));
  EXPECT_TRUE(has(error_of(inspect(ptx_for("gfx90a"))), "no .target"));
  EXPECT_TRUE(has(error_of(inspect(ptx_for("sm_90") + "\0}"s)), "NUL"));
}

TEST(OtherImage, IsNotRecognized) {
  for (const std::string& image : {""s, "BC\xc0\xde"s, "/* .version"s, read_file("/bin/sh")}) {
    EXPECT_FALSE(cuda::looks_like_image(as_image(image)));
    EXPECT_TRUE(has(error_of(inspect(image)), "not a cubin"));
  }
}

class ToolkitImage : public testing::Test {
 protected:
  void SetUp() override {
    if (kernels_cubin().empty()) GTEST_SKIP() << no_toolkit;
  }
};

TEST_F(ToolkitImage, CubinRunsWithinItsMajorVersionInBothFormats) {
  for (const auto& [target, gpus] :
       {std::pair{"sm_80", " 80 86"}, {"sm_86", " 86"}, {"sm_90", " 90"}, {"sm_100", " 100 103"}}) {
    const std::string cubin = cubin_for(target);
    EXPECT_EQ(gpus_for(cubin), gpus);
    EXPECT_EQ(gpus_for(in_old_format(cubin)), gpus);
  }
}

TEST_F(ToolkitImage, CubinWithSuffixARunsOnThatGpuAlone) {
  const std::string cubin = cubin_for("sm_100a");
  EXPECT_EQ(gpus_for(cubin), " 100");
  EXPECT_TRUE(has(error_of(cuda::check_targets(must(inspect(cubin)), 103)), "built for sm_100a"));
  EXPECT_EQ(gpus_for(cubin_for("sm_100f")), " 100 103");
}

TEST_F(ToolkitImage, CubinOfALaterFormatIsLeftToTheDriver) {
  std::string cubin = kernels_cubin();
  cubin[EI_ABIVERSION] = 9;
  EXPECT_EQ(gpus_for(cubin), " 75 80 86 90 100 103 120");
}

TEST_F(ToolkitImage, FatbinRunsWhereAnyMemberDoes) {
  for (const char* compression : {"--compress=false", "--compress-all"}) {
    EXPECT_EQ(gpus_for(fatbin_of(cubin_for("sm_80"), {"kind=elf,sm=80"}, compression)), " 80 86");
    const auto two =
        fatbin_of(ptx_for("sm_100"), {"kind=ptx,sm=100", "kind=ptx,sm=120"}, compression);
    EXPECT_EQ(gpus_for(two), " 100 103 120");
    const std::string refusal = error_of(cuda::check_targets(must(inspect(two)), 90));
    EXPECT_TRUE(has(refusal, "built for sm_100 (PTX), sm_1"));
    EXPECT_TRUE(has(refusal, "--offload-arch=sm_90"));
  }
}

TEST_F(ToolkitImage, ConstructorsAreFoundUnlessCompressed) {
  const std::string cubin = kernels_cubin();
  for (const auto& image : {cubin, fatbin_of(cubin, {"kind=elf,sm=90"}, "--compress=false")}) {
    const auto contents = must(inspect(image));
    ASSERT_EQ(contents.constructors.size(), 3);
    EXPECT_TRUE(has(contents.constructors[0], "set_up_first"));
    EXPECT_TRUE(has(contents.constructors[2], "set_up_third"));
    EXPECT_EQ(contents.destructors.size(), 1);
    EXPECT_TRUE(contents.may_print && !contents.has_unread_code);
  }
  EXPECT_TRUE(
      must(inspect(fatbin_of(cubin, {"kind=elf,sm=90"}, "--compress-all"))).has_unread_code);
}

TEST_F(ToolkitImage, EveryTruncationIsRefused) {
  const std::string cubin = cubin_for("sm_90");
  for (const auto& image : {cubin, fatbin_of(cubin, {"kind=elf,sm=90"}, "--compress-all")})
    for (size_t size = 20; size < image.size(); ++size)
      ASSERT_TRUE(has(error_of(inspect(image.substr(0, size))), "damaged")) << size;
}

TEST_F(ToolkitImage, EverySectionThatPointsOutsideIsRefused) {
  const std::string cubin = cubin_for("sm_90");
  const ElfFile file = must(ElfFile::parse(as_image(cubin)));
  for (size_t index = 1; index < file.sections().size(); ++index) {
    const Elf64_Shdr& section = file.sections()[index];
    if (section.sh_type == SHT_NOBITS) continue;
    for (const size_t field : {offsetof(Elf64_Shdr, sh_offset), offsetof(Elf64_Shdr, sh_size),
                               offsetof(Elf64_Shdr, sh_link)}) {
      std::string damaged = cubin;
      damaged[file.header().e_shoff + index * sizeof section + field + 3] = 1;
      EXPECT_TRUE(has(error_of(inspect(damaged)), "damaged")) << file.name(section) << ' ' << field;
    }
  }
}

TEST_F(ToolkitImage, FatbinMemberThatPointsOutsideIsRefused) {
  const std::string fatbin = fatbin_of(cubin_for("sm_90"), {"kind=elf,sm=90"}, "--compress=false");
  // High bytes of the sizes of: the header, all members, a member's header, payload, compression.
  for (const size_t offset : {7, 15, 23, 31, 35}) {
    std::string damaged = fatbin;
    damaged[offset] = '\xff';
    EXPECT_TRUE(has(error_of(inspect(damaged)), "damaged")) << offset;
  }
}

// The simulator cannot run it, so this is all that can be checked without a GPU.
TEST(CudaImage, TheKernelOfBatonTuneAssemblesForEveryGpu) {
  if (kernels_cubin().empty()) GTEST_SKIP() << no_toolkit;
  const std::string ptx(tools::copy_word_ptx);
  EXPECT_EQ(gpus_for(ptx), " 75 80 86 90 100 103 120");
  for (const char* target : {"-arch=sm_75", "-arch=sm_120"})
    EXPECT_TRUE(has(run_toolkit("ptxas", {target, "INPUT", "-o", "OUTPUT"}, ptx), "baton_copy"));
}

}  // namespace
}  // namespace baton::test
