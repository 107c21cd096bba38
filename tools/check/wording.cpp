#include "tools/check/wording.h"

#include "common/base/report.h"

namespace baton::tools {
namespace {

// In the texts, {0} is the data, {1} its expression for a clause, {2} its array, and {3} the
// detail.
struct Phrasing {
  const char* kind;
  const char* message;
  const char* fix;
  const char* related = "";
};

Phrasing phrasing_of(check_log::Kind kind, bool is_allocation) {
  using enum check_log::Kind;
  const char* initialise =
      is_allocation ? "fill it first, with omp_target_memcpy or in a kernel"
                    : "map it with `map(to: {1})` or `tofrom`, or put `target update to({1})` "
                      "before the region";
  const char* widen = is_allocation ? "allocate more, or correct the index"
                                    : "widen the section in `map({1})`, or correct the index";
  const char* shorten = "shorten the section in `map({1})`: its length counts elements, not bytes";
  const char* map_pointee = "add `map({2}[0:N])` to the region, or map it earlier";
  const char* remove = is_allocation ? "free each block with omp_target_free"
                                     : "match each with `target exit data map(release: {1})`";
  const char* writer = "the last region to have it is at";
  switch (kind) {
    case uninitialized:
      return {"uninitialized", "the kernel uses {0}, which nothing has initialised on the device",
              initialise};
    case maybe_uninitialized:
      return {"uninitialized",
              "the kernel loads bytes of {0} that nothing has initialised on the device",
              initialise};
    case read_outside:
      return {"out-of-bounds", "the kernel reads outside {0}", widen};
    case maybe_read_outside:
      return {"out-of-bounds", "the kernel loads bytes outside {0}, and may use them", widen};
    case write_outside:
      return {"out-of-bounds", "the kernel writes outside {0}", widen};
    case copy_outside:
      return {"out-of-bounds", "the copy reaches outside the device's {0}",
              "correct the copy's offset or length, which count bytes"};
    case stray_access:
      return {"out-of-bounds", "the kernel goes to address {3:#x}, where the device has no memory",
              "check the region's indices, and that all that it follows a pointer to is mapped"};
    case use_after_unmap:
      return {"use-after-unmap", "{0} is used on the device after its storage was released",
              is_allocation ? "call omp_target_free after the last use"
                            : "move the `target exit data` or the end of `target data` after "
                              "this, or take the device address afresh",
              "released at"};
    case beyond_host_block:
      return {"oversized-section",
              "{0} is larger than the host's block, which has {3} bytes for it",
              is_allocation ? "shorten the copy" : shorten};
    case beyond_host_memory:
      return {"oversized-section", "{0} reaches into memory that the host does not have",
              is_allocation ? "shorten the copy" : shorten};
    case host_pointer:
      return {"host-pointer",
              "the kernel follows {0} into host memory that is not mapped, which faults on a GPU",
              map_pointee};
    case maybe_host_pointer:
      return {
          "host-pointer",
          "{0} points to host memory that is not mapped; if the kernel follows it, a GPU faults",
          map_pointee};
    case held_host_pointer:
      return {"host-pointer",
              "the kernel follows a host pointer that {0} holds, which faults on a GPU",
              "map what it points to through it, as in `map(s.pointer[0:N])`, or declare a mapper"};
    case stale_read:
      return {"stale-data", "the kernel reads old values of {0}: the host has changed it since",
              "put `target update to({1})` before the region, or use `map(always, to: {1})`",
              "last copied at"};
    case dropped_results:
      return {"lost-results", "what a kernel wrote to {0} is dropped, and never reaches the host",
              "unmap it with `map(from: {1})` or `tofrom`; or if it is scratch, map it `alloc`",
              writer};
    case overwritten_results:
      return {"lost-results", "this upload replaces what a kernel wrote to {0} with older values",
              "put `target update from({1})` after the kernel, or leave the upload out", writer};
    case results_left:
      return {"lost-results", "what a kernel wrote to {0} is still only on the device at exit",
              "put `target update from({1})` before the host reads it; or if it is scratch, map it "
              "`alloc`",
              writer};
    case piled_up:
      return {"piled-up", "{0} and others like it pile up: this line maps {3}, and none is removed",
              remove};
    case piled_up_references:
      return {"piled-up", "{0} has been mapped {3} times more than it was unmapped", remove};
    case repeated_upload:
      return {"repeated-upload", "{0} is uploaded with the bytes that the device was given before",
              "keep it resident with `target enter data map(to: {1})`, and update what changes"};
    case round_trip:
      return {"round-trip", "{0} comes to the host and goes back unchanged",
              "keep it on the device with `target data map({1})` around these constructs"};
    case unchanged_download:
      return {"unchanged-download", "{0} is downloaded though no kernel has changed it",
              "use `map(to: {1})`, or leave the `target update from` out"};
    case unused_storage:
      return {"unused-storage", "no kernel uses {0}", "leave `map({1})` out"};
    case unused_upload:
      return {"unused-upload", "no kernel uses this upload of {0}", "leave the upload out"};
    case left_mapped:
      return {"left-mapped", "{0} is still on the device at exit", remove};
    case unguarded:
      break;
  }
  return {"not-checked", "there was no room to guard this storage, so its accesses went unchecked",
          "check a smaller problem, or raise `ulimit -v`"};
}

}  // namespace

FindingWords words_for(const Finding& finding) {
  const std::string& name = finding.name;
  const bool is_allocation = name.starts_with("omp_target_") || name.starts_with("llvm_omp_");
  const Phrasing phrasing = phrasing_of(finding.facts.kind, is_allocation);
  const std::uint64_t size = finding.facts.section_bytes;
  const std::string data = !name.empty() ? fmt::format("`{}`", name)
                           : size > 0    ? "a section of " + format_bytes(size)
                                         : "a pointer";
  const std::string expression = name.empty() ? "..." : name;
  const std::string array = name.empty() ? "pointer" : name.substr(0, name.rfind('['));
  const auto fill = [&](const char* text) {
    return fmt::format(fmt::runtime(text), data, expression, array, finding.facts.detail);
  };
  return {phrasing.kind, fill(phrasing.message), fill(phrasing.fix), phrasing.related};
}

}  // namespace baton::tools
