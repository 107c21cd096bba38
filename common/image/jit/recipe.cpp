#include "common/image/jit/recipe.h"

#include <algorithm>
#include <charconv>

namespace baton::jit {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string_view processor_of(std::string_view architecture) {
  return architecture.substr(0, architecture.find(':'));
}

// "gfx9" of gfx90a and gfx9-4-generic, "gfx11" of gfx1100.
std::string_view amd_generation(std::string_view processor) {
  return processor.substr(0, processor.starts_with("gfx1") ? 5 : 4);
}

// ":sramecc+" and ":xnack-", in the order in which LLVM and the driver spell them.
std::vector<std::string> amd_features(std::string_view architecture) {
  std::vector<std::string> features;
  for (const char* feature : {":sramecc+", ":sramecc-", ":xnack+", ":xnack-"})
    if (contains(architecture, feature)) features.emplace_back(feature);
  return features;
}

// By now the wave size and the device libraries' choices for one generation are part of the code.
Result<Recipe> plan_for_amd(const BitcodeInfo& bitcode, std::string_view architecture) {
  const std::string_view processor = processor_of(architecture);
  const bool is_for_another = !bitcode.processor.empty() && bitcode.processor != processor;
  if (is_for_another && amd_generation(bitcode.processor) != amd_generation(processor))
    return fail("it was built for {}, and compiles only for other {} processors", bitcode.processor,
                amd_generation(bitcode.processor));

  std::string target(processor);
  for (const std::string& feature : amd_features(architecture)) target += feature;
  if (target.size() != architecture.size())
    return fail("{} has other features than sramecc and xnack, each with + or -", architecture);
  return Recipe{.target = target,
                .distance = is_for_another,
                .needs_retargeting = is_for_another || contains(bitcode.features, "xnack") ||
                                     contains(bitcode.features, "sramecc"),
                .options = {"-mcpu=" + target, "-nogpulib"}};
}

// The driver compiles PTX for any later GPU, even one that this clang has never heard of. So the
// PTX stays at the bitcode's level unless the GPU is older.
Recipe plan_for_nvidia(const BitcodeInfo& bitcode, std::string_view architecture) {
  constexpr std::string_view prefix = "sm_";
  constexpr int beyond_any_newer_gpu = 1000;
  const int device = leading_number(architecture.substr(prefix.size()));
  const int built = bitcode.processor.starts_with(prefix)
                        ? leading_number(bitcode.processor.substr(prefix.size()))
                        : 0;
  Recipe recipe;
  // A suffix, as in sm_90a, holds for that GPU alone.
  recipe.target = built == device
                      ? bitcode.processor
                      : fmt::format("sm_{}", built == 0 ? device : std::min(built, device));
  recipe.distance = built <= device ? device - built : beyond_any_newer_gpu + (built - device);
  recipe.options = {"-march=" + recipe.target, "-nogpulib", "-S"};

  // Clang would take the PTX version from whichever toolkit this machine has, if any.
  constexpr std::string_view marker = "+ptx";
  const std::string_view features = bitcode.features;
  int version = 0;
  for (auto at = features.find(marker); at != features.npos; at = features.find(marker, at + 1))
    version = std::max(version, leading_number(features.substr(at + marker.size())));
  if (version != 0) recipe.options.push_back(fmt::format("--cuda-feature=+ptx{}", version));
  return recipe;
}

// libomp's soname differs between toolchains, so the image takes that library from the process.
Recipe plan_for_cpu() {
  return {.target = "x86_64",
          .options = {"-shared", "-fPIC", "-Wl,-Bsymbolic", "-Wl,--as-needed", "-lm",
                      "-l:libstdc++.so.6"}};
}

// Removes `"key"="value"` from a line of attributes, and gives the value.
std::string take_attribute(std::string& line, std::string_view key) {
  const std::string start = fmt::format(" \"{}\"=\"", key);
  const auto begin = line.find(start);
  if (begin == line.npos) return "";
  const auto value_begin = begin + start.size();
  const auto end = line.find('"', value_begin);
  if (end == line.npos) return "";
  std::string value = line.substr(value_begin, end - value_begin);
  line.erase(begin, end + 1 - begin);
  return value;
}

// The wave size stays, since the code depends on it.
std::string retarget_attributes(std::string line) {
  take_attribute(line, "target-cpu");
  const std::string features = take_attribute(line, "target-features");
  const auto closing = line.rfind('}');
  if (features.empty() || closing == line.npos) return line;
  const char* kept = contains(features, "+wavefrontsize64")   ? "+wavefrontsize64"
                     : contains(features, "+wavefrontsize32") ? "+wavefrontsize32"
                                                              : "";
  return line.insert(closing, fmt::format(R"("target-features"="{}" )", kept));
}

}  // namespace

Vendor vendor_of_triple(std::string_view triple) {
  if (triple.starts_with("amdgcn-")) return Vendor::amd;
  if (triple.starts_with("nvptx64-")) return Vendor::nvidia;
  return triple.starts_with("x86_64-") ? Vendor::cpu : Vendor::other;
}

Vendor vendor_of_architecture(std::string_view architecture) {
  if (architecture.starts_with("gfx")) return Vendor::amd;
  if (architecture.starts_with("sm_") && leading_number(architecture.substr(3)) > 0)
    return Vendor::nvidia;
  return architecture == "x86_64" ? Vendor::cpu : Vendor::other;
}

Result<Recipe> plan_compile(const BitcodeInfo& bitcode, std::string_view architecture,
                            unsigned optimization_level) {
  const Vendor vendor = vendor_of_triple(bitcode.triple);
  if (vendor == Vendor::other || vendor != vendor_of_architecture(architecture))
    return fail("it does not compile for {}", architecture);
  Recipe recipe = vendor == Vendor::amd      ? BATON_TRY(plan_for_amd(bitcode, architecture))
                  : vendor == Vendor::nvidia ? plan_for_nvidia(bitcode, architecture)
                                             : plan_for_cpu();
  recipe.vendor = vendor;
  recipe.options.insert(recipe.options.begin(),
                        {"--target=" + bitcode.triple, fmt::format("-O{}", optimization_level)});
  return recipe;
}

std::vector<std::string> compatible_architectures(std::string_view architecture) {
  std::vector<std::string> all = {std::string(architecture)};
  for (const std::string& feature : amd_features(architecture)) {
    for (std::size_t i = 0, count = all.size(); i < count; ++i) {
      std::string without = all[i];
      all.push_back(without.erase(without.find(feature), feature.size()));
    }
  }
  return all;
}

std::string retarget(std::string_view module) {
  std::string result;
  result.reserve(module.size());
  while (!module.empty()) {
    const auto line = module.substr(0, std::min(module.find('\n'), module.size() - 1) + 1);
    module.remove_prefix(line.size());
    if (line.starts_with("attributes #")) {
      result += retarget_attributes(std::string(line));
    } else {
      result += line;
    }
  }
  return result;
}

}  // namespace baton::jit
