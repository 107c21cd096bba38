#include "common/image/jit/jit.h"

#include <dlfcn.h>

#include <atomic>

#include "common/base/report.h"
#include "common/image/jit/claim.h"
#include "common/image/jit/compiler.h"

namespace baton::jit {
namespace {

// If this many holders in a row deliver nothing, the rest compile side by side, not in single file.
constexpr int max_holders_awaited = 3;

// One image on its way to code for one architecture.
class Request {
 public:
  Request(Bytes bitcode, BitcodeInfo info, const JitSettings& settings)
      : bitcode_(bitcode), info_(std::move(info)), settings_(settings) {}

  Result<DeviceCode> wait_for_code(std::string_view architecture) {
    const Recipe recipe = BATON_TRY(plan_for(architecture));
    if (!settings_.use_cache) return compile_without_cache(recipe, std::nullopt);
    const auto cache = CacheDirectory::open(settings_);
    if (!cache) return compile_without_cache(recipe, cache.error());

    // `baton cache warm --arch gfx90a` serves a gfx90a whatever its features.
    for (const std::string& compatible : compatible_architectures(architecture))
      if (auto found = look_up(*cache, key_for(BATON_TRY(plan_for(compatible)))))
        return *std::move(found);
    return fill(*cache, recipe);
  }

 private:
  Result<Recipe> plan_for(std::string_view architecture) const {
    return plan_compile(info_, architecture, settings_.optimization_level);
  }

  Key key_for(const Recipe& recipe) const {
    std::string options;
    for (const std::string& option : recipe.options)
      options.append(options.empty() ? "" : " ").append(option);
    return {bitcode_digest_, info_.producer, recipe.target, options, settings_.user_key};
  }

  static std::optional<DeviceCode> look_up(const CacheDirectory& cache, const Key& key) {
    auto code = cache.find(key);
    if (!code) return std::nullopt;
    return DeviceCode{*std::move(code), true, cache.path_of(key)};
  }

  Result<DeviceCode> fill(const CacheDirectory& cache, const Recipe& recipe) {
    const Key key = key_for(recipe);
    Claim claim(cache, key);
    const auto deadline = deadline_from_now(settings_);
    for (int awaited = 0; !claim.try_take() && awaited < max_holders_awaited; ++awaited) {
      claim.wait_for_holder(deadline);
      if (auto found = look_up(cache, key)) return *std::move(found);
    }
    // A holder may have come and gone since the last look.
    if (auto found = look_up(cache, key)) return *std::move(found);

    auto entry = compile(recipe, [&] { claim.show_life(); });
    if (!entry)
      return fail("the cache has no sound entry {}, and {}", cache.path_of(key),
                  entry.error().message);
    if (const auto stored = cache.store(*entry); !stored)
      return DeviceCode{.code = std::move(entry->code), .obstacle = stored.error()};
    return DeviceCode{.code = std::move(entry->code), .entry_path = cache.path_of(key)};
  }

  Result<DeviceCode> compile_without_cache(const Recipe& recipe, std::optional<Error> obstacle) {
    auto entry = compile(recipe, nullptr);
    if (entry) return DeviceCode{.code = std::move(entry->code), .obstacle = std::move(obstacle)};
    if (!obstacle) return Failure(entry.error());
    return fail("{}; and {}", obstacle->message, entry.error().message);
  }

  Result<Entry> compile(const Recipe& recipe, const std::function<void()>& while_waiting) {
    const std::string compiler = BATON_TRY(find_compiler(info_, settings_));
    auto code = compile_and_wait(compiler, bitcode_, recipe, settings_, while_waiting);
    if (!code)
      return fail("the bitcode of {} did not compile for {}: {}", info_.producer, recipe.target,
                  code.error().message);
    return Entry{key_for(recipe), compiler, *std::move(code)};
  }

  const Bytes bitcode_;
  const BitcodeInfo info_;
  const JitSettings& settings_;
  const std::string bitcode_digest_ = digest(bitcode_);
};

// A library that was opened with RTLD_LOCAL, as Python opens them, keeps its libomp to itself.
void make_libomp_global() {
  const void* routine = dlsym(RTLD_DEFAULT, "__kmpc_fork_call");
  if (Dl_info libomp{}; routine && dladdr(routine, &libomp))
    dlopen(libomp.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

}  // namespace

Vendor bitcode_vendor(const OffloadImage& image) {
  const auto info = inspect_bitcode(image.code);
  return info ? vendor_of_triple(info->triple) : Vendor::other;
}

Result<int> distance_to(const OffloadImage& image, std::string_view architecture) {
  return BATON_TRY(plan_compile(BATON_TRY(inspect_bitcode(image.code)), architecture, 0)).distance;
}

const OffloadImage* nearest_bitcode(std::span<const OffloadImage> images,
                                    std::string_view architecture) {
  const OffloadImage* nearest = nullptr;
  int shortest = 0;
  for (const OffloadImage& image : images) {
    if (!image.is_bitcode()) continue;
    const auto distance = distance_to(image, architecture);
    if (!distance || (nearest && *distance >= shortest)) continue;
    nearest = &image;
    shortest = *distance;
  }
  return nearest;
}

Result<DeviceCode> wait_for_code(const OffloadImage& image, std::string_view architecture,
                                 const JitSettings& settings) {
  BitcodeInfo info = BATON_TRY(inspect_bitcode(image.code));
  return Request(image.code, std::move(info), settings).wait_for_code(architecture);
}

Result<DeviceCode> wait_for_loadable_code(const OffloadImage& image, const DeviceInfo& device,
                                          const JitSettings& settings) {
  DeviceCode code = BATON_TRY(wait_for_code(image, device.architecture, settings));
  static std::atomic_flag has_warned;
  if (code.obstacle && !has_warned.test_and_set())
    report(fmt::format("warning: compiled code is not cached: {}", code.obstacle->message));
  if (device.vendor == Vendor::cpu) make_libomp_global();
  return code;
}

}  // namespace baton::jit
