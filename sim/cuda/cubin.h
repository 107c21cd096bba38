// What a real cubin says of its kernels and globals.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace baton::sim::cuda {

struct CubinKernel {
  struct Parameter {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  std::vector<Parameter> parameters;
  uint32_t max_threads = 1024;  // By its launch bounds and its registers.
  uint32_t static_shared_bytes = 0;
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
  bool uses_heap = false;
};

struct CubinGlobal {
  uint64_t size = 0;
  std::string_view initial_bytes;  // Empty if it starts as zeros.
};

struct Cubin {
  std::string_view bytes;
  std::map<std::string, CubinKernel> kernels;
  std::map<std::string, CubinGlobal> globals;
};

enum class ImageVerdict { Runs, NotAnImage, WrongGpu, NeedsCompiler };

// Reads the cubin for a GPU from a cubin or a fat binary. The result refers to the image.
ImageVerdict read_image(const char* image, unsigned gpu_sm, Cubin& cubin);

}  // namespace baton::sim::cuda
