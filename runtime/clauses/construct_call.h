// What compiled code says of one construct. Its pointers are valid only during that call.
#pragma once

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
};

}  // namespace baton
