// The one place where common code meets the built-in plugins.
#include <dlfcn.h>

#include <algorithm>

#include "common/backend/backend.h"
#include "common/base/setting_values.h"
#include "plugins/amdgpu/amdgpu_plugin.h"
#include "plugins/cuda/cuda_plugin.h"
#include "plugins/host/host_plugin.h"
#include "plugins/version1/adapted_plugin.h"

namespace baton {
namespace {

struct BuiltIn {
  std::string_view name;
  std::unique_ptr<v2::Plugin> (*create)(GpuPolicy);
};

constexpr BuiltIn built_ins[] = {{"amdgpu", amdgpu::create_plugin},
                                 {"cuda", cuda::create_plugin},
                                 {"host", [](GpuPolicy) { return host::create_plugin(); }}};

const BuiltIn* find_built_in(std::string_view name) {
  const auto* found = std::ranges::find(built_ins, name, &BuiltIn::name);
  return found == std::end(built_ins) ? nullptr : found;
}

Result<std::string> canonical_name(std::string_view word) {
  if (word.find('/') != std::string_view::npos || word.ends_with(".so")) return std::string(word);
  std::string name = to_lower(word);
  if (name == "x86_64" || name == "x86-64") name = "host";
  if (!find_built_in(name)) return fail("\"{}\" is an unknown plugin", word);
  return name;
}

// The library stays loaded for good.
Result<std::unique_ptr<v2::Plugin>> load_from_path(const std::string& path, GpuPolicy policy) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) return fail("the plugin cannot be loaded: {}", dlerror());
  if (void* symbol = dlsym(library, "baton_create_plugin_v2")) {
    v2::Plugin* plugin = reinterpret_cast<decltype(&baton_create_plugin_v2)>(symbol)(&policy);
    if (!plugin) return fail("baton_create_plugin_v2 in {} returned null", path);
    return std::unique_ptr<v2::Plugin>(plugin);
  }
  if (void* symbol = dlsym(library, "baton_create_plugin_v1")) {
    Plugin* plugin = reinterpret_cast<decltype(&baton_create_plugin_v1)>(symbol)();
    if (!plugin) return fail("baton_create_plugin_v1 in {} returned null", path);
    return version1::adapt(std::unique_ptr<Plugin>(plugin));
  }
  return fail("{} is no Baton plugin: it lacks baton_create_plugin_v1 and _v2", path);
}

}  // namespace

Failure no_usable_device(std::string_view list, std::string_view reason) {
  return fail(
      "LIBOMPTARGET_PLUGIN=\"{}\" gives no usable device: {}; valid values are amdgpu, cuda, host "
      "(or x86_64), a path to a plugin, or a comma list of these",
      list, reason);
}

Result<std::vector<std::string>> parse_plugin_list(std::string_view list) {
  std::vector<std::string> names;
  for (std::string_view rest = list; !rest.empty();) {
    const std::size_t length = std::min(rest.find(','), rest.size());
    const std::string_view word = trim(rest.substr(0, length));
    rest.remove_prefix(std::min(length + 1, rest.size()));
    if (word.empty()) continue;
    std::string name = BATON_TRY(canonical_name(word));
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
  if (list.empty())
    for (const BuiltIn& built_in : built_ins) names.emplace_back(built_in.name);
  if (names.empty()) return fail("it names no plugin");
  return names;
}

Result<std::unique_ptr<Backend>> load_backend(const std::string& name, GpuPolicy policy) {
  const BuiltIn* built_in = find_built_in(name);
  auto plugin = built_in ? built_in->create(policy) : BATON_TRY(load_from_path(name, policy));
  return std::make_unique<Backend>(name, std::move(plugin));
}

}  // namespace baton
