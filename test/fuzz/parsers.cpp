#include "test/fuzz/parsers.h"

#include <algorithm>
#include <cstdlib>

#include "common/backend/backend.h"
#include "common/image/jit/entry.h"
#include "common/image/jit/jit.h"
#include "plugins/amdgpu/code_object.h"
#include "plugins/cuda/image.h"
#include "plugins/host/loader_checks.h"
#include "tools/bind/local_rank.h"
#include "tools/report/page.h"
#include "tools/report/text.h"

namespace baton::test {
namespace {

using jit::bytes_of;
using jit::text_of;

void require(bool holds) {
  if (!holds) std::abort();
}

void require_inside(Bytes part, Bytes whole) {
  require(part.empty() || (part.data() >= whole.data() &&
                           part.data() + part.size() <= whole.data() + whole.size()));
}

bool read_wrapper(Bytes bytes) {
  const auto image = unwrap_image(bytes);
  if (!image) return false;
  for (const Bytes part : {image->code, bytes_of(image->architecture)}) require_inside(part, bytes);
  require(!image->kind().empty() && image->clang_version() >= 0);
  return image->was_wrapped;
}

bool read_elf(Bytes bytes) {
  const auto file = ElfFile::parse(bytes);
  if (!file) return false;
  for (const auto& symbol : file->symbols(SHT_DYNSYM))
    require_inside(file->contents(symbol).value_or(Bytes{}), bytes);
  const std::array isas = {amdgpu::TargetId::parse("gfx90a:sramecc+:xnack-")};
  const bool fits_the_gpu = amdgpu::is_code_object(bytes) && amdgpu::check_target(bytes, isas);
  const auto object = amdgpu::CodeObject::parse(bytes);
  if (!object) return host::check_for_loader(*file, bytes).has_value();
  for (const auto& [name, kernel] : object->kernels)
    for (const auto& [offset, size] : kernel.metadata.parameters)
      require(std::uint64_t{offset} + size <= kernel.explicit_bytes);
  return fits_the_gpu;
}

bool read_cuda_image(Bytes bytes) {
  const auto contents = cuda::inspect_image(bytes);
  require(!contents || (cuda::looks_like_image(bytes) && !contents->targets.empty()));
  return contents && cuda::check_targets(*contents, 90);
}

bool read_metadata(Bytes bytes) {
  amdgpu::Metadata metadata;
  if (!amdgpu::read_metadata(bytes, metadata)) return false;
  for (const auto& kernel : metadata.kernels) require_inside(bytes_of(kernel.symbol), bytes);
  return true;
}

bool read_bitcode(Bytes bytes) {
  const OffloadImage image{bytes};
  bool fits = false;
  for (const char* architecture : {"gfx90a:xnack-", "sm_90", "x86_64"})
    fits |= jit::distance_to(image, architecture).has_value();
  require(image.clang_version() >= 0);
  return fits;
}

// No mutation would get past the checksum, so it is put right first.
bool read_cache_entry(Bytes bytes) {
  constexpr std::size_t digest_offset = 12;
  constexpr std::size_t body_offset = digest_offset + jit::digest_digits;
  std::string file(text_of(bytes));
  if (file.size() >= body_offset)
    file.replace(digest_offset, jit::digest_digits, jit::digest(bytes.subspan(body_offset)));
  require(!jit::parse_entry(bytes) || file == text_of(bytes));
  const auto entry = jit::parse_entry(bytes_of(file));
  require(!entry || jit::encode_entry(*entry) == file);
  return entry.has_value();
}

// The bytes are the value of each setting in turn.
bool read_settings(Bytes bytes) {
  const std::string value(text_of(bytes));
  for (const std::string& name : setting_names()) {
    const auto parsed =
        parse_settings([&](const char* asked) { return asked == name ? value.c_str() : nullptr; });
    require(parsed || parsed.error().message.starts_with(name));
  }
  const auto rank = tools::find_local_rank(
      {{"SLURM_LOCALID", "1"}, {"SLURM_NODEID", "2"}, {"SLURM_STEP_TASKS_PER_NODE", value}});
  require(!rank || rank->index < rank->count);
  return parse_plugin_list(value).has_value();
}

bool read_trace(Bytes bytes) {
  const auto trace = tools::parse_trace(text_of(bytes), 16);
  if (!trace) return false;
  const std::span traces(&*trace, 1);
  const tools::Summary summary = tools::summarize(traces);
  require(tools::render_text(summary).find('\033') == std::string::npos);
  const tools::Comparison comparison = tools::compare_runs(summary, summary);
  require(comparison.lines.rows.size() == summary.rows.size() + 1);
  const std::string page = tools::render_page(traces, summary, comparison);
  require(page.find("<img") == std::string::npos);
  return true;
}

}  // namespace

const std::map<std::string, Parser>& parsers() {
  static const std::map<std::string, Parser> all = {
      {"bitcode", read_bitcode}, {"cache-entry", read_cache_entry}, {"cuda", read_cuda_image},
      {"elf", read_elf},         {"metadata", read_metadata},       {"settings", read_settings},
      {"trace", read_trace},     {"wrapper", read_wrapper}};
  return all;
}

}  // namespace baton::test

// For scripts/fuzz, which names the parser.
extern "C" int LLVMFuzzerTestOneInput(const std::byte* bytes, std::size_t size) {
  static const baton::test::Parser parser = baton::test::parsers().at(std::getenv("PARSER"));
  parser({bytes, size});
  return 0;
}
