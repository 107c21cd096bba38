// What stays the same between runs of one construct or call, so that a trace says it only once.
#pragma once

#include <bit>
#include <span>
#include <string>
#include <vector>

#include "common/image/kernel_plan.h"
#include "runtime/clauses/lateness.h"
#include "runtime/observe/observer.h"
#include "runtime/program/abi.h"

namespace baton::observe {

// Its pointers are valid only while the registry's epoch lasts.
struct Site {
  const char* kind = nullptr;
  std::int32_t device = -1;  // -1 for a routine that involves none.
  const abi::SourceLocation* location = nullptr;
  const void* caller = nullptr;
  const KernelPlan* kernel = nullptr;
  bool is_link = false;
  Lateness lateness = nullptr;
  const ObservedDevice* kernel_device = nullptr;

  bool operator==(const Site&) const = default;
};

// Without -g, a region has only a function and a line, and anything else only an address.
struct Place {
  std::string file;
  std::string function;
  long line = 0;
  std::string address;
};

Place find_place(const Site& site);

// A map item that a construct gave storage to or copied.
struct SiteItem {
  enum Flag : std::uint8_t { is_new = 1, uploaded = 2, downloaded = 4, implicit = 8 };

  const char* name;
  std::size_t size;
  std::uint8_t flags;

  // Sizes need only be near, or a loop over varying sizes would make a site of each run.
  std::uint64_t traits() const { return std::bit_width(size) << 8 | flags; }
  bool operator==(const SiteItem& other) const {
    return name == other.name && traits() == other.traits();
  }
};

struct SiteText {
  std::string name;    // Of its calls, as a JSON string. It starts with the kind.
  std::string fields;  // The members of a JSON object.
};

SiteText describe_site(const Site& site, std::span<const SiteItem> items);

// The members of a JSON object.
std::string describe_device(const ObservedDevice& device);

// A JSON string, of at most 1024 bytes of the text. Bytes that are not UTF-8 become U+FFFD.
std::string quote(std::string_view text);

}  // namespace baton::observe
