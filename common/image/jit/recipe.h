// Which bitcode suits which device, and how clang compiles it. Decides; runs nothing.
#pragma once

#include "baton/plugin.h"
#include "common/image/jit/bitcode.h"

namespace baton::jit {

// Both give Vendor::other for what Baton cannot compile for.
Vendor vendor_of_triple(std::string_view triple);
Vendor vendor_of_architecture(std::string_view architecture);

struct Recipe {
  Vendor vendor = Vendor::other;
  std::string target;  // "gfx90a:sramecc+:xnack-", "sm_90" or "x86_64".
  int distance = 0;    // From what the bitcode was built for. The nearest image is used.

  // The functions name a processor or features of their own, which would override the target's.
  bool needs_retargeting = false;

  std::vector<std::string> options;  // For clang, to follow the input file.
};

// The architecture is spelled as in DeviceInfo. The error says why the bitcode does not suit it.
Result<Recipe> plan_compile(const BitcodeInfo& bitcode, std::string_view architecture,
                            unsigned optimization_level);

// The architecture, then those whose code also runs on it because they leave a feature open.
std::vector<std::string> compatible_architectures(std::string_view architecture);

// Takes a module as text, and leaves the choice of processor and features to clang's options.
std::string retarget(std::string_view module);

}  // namespace baton::jit
