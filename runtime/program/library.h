// The offload code of one executable or shared library, decoded from whichever clang built it.
#pragma once

#include "common/image/loaded_image.h"
#include "runtime/program/abi.h"
#include "runtime/program/loaded_object.h"

namespace baton {

// Images and `const char*` names point into the object, and die with it.
struct Library {
  struct Region {
    const void* key;
    const char* kernel_name;
  };

  struct Variable {
    void* address;
    std::size_t size;
    const char* name;
  };

  const abi::BinaryDescriptor* descriptor = nullptr;
  std::optional<LoadedObject> object;
  std::vector<OffloadImage> images;
  std::vector<Region> regions;
  std::vector<Variable> variables;
  std::vector<LoadedImage::IndirectFunction> indirect_functions;
  std::vector<std::string> constructors;  // Kernels, from clang 16 and 17.
  std::vector<std::string> destructors;
  std::uint64_t requirements = 0;

  // Why the library cannot be used. It is reported on first offload, so that a program which runs
  // with offloading disabled is spared.
  std::optional<Error> problem;

  std::string name() const;
  bool is_from_clang_17_or_older() const { return !images.empty() && images[0].was_wrapped; }
};

// Clang 18 and older announce their requirements in a call of their own.
Library decode_library(const abi::BinaryDescriptor& descriptor, std::uint64_t requirements);

}  // namespace baton
