// What compiled code says of one construct. Its pointers are valid only during that call.
#pragma once

#include "runtime/clauses/lateness.h"
#include "runtime/program/abi.h"

namespace baton {

enum class ConstructKind : std::uint8_t { region, enter_data, exit_data, update };

struct ConstructCall {
  ConstructKind kind;
  bool is_nowait;
  const abi::SourceLocation* location;
  const void* caller;
  abi::MapArrays arrays;

  // For a region.
  const void* key = nullptr;
  const abi::KernelArguments* kernel = nullptr;

  // For a call that was saved when its task was made: its firstprivate items' values, end to end.
  const std::byte* firstprivates = nullptr;
  struct {
    bool is_link = false;
    bool may_block = false;
    bool is_retry = false;
    Lateness lateness = nullptr;
  } link;
};

}  // namespace baton
