// Holds the plugin's own declarations of the Driver API, and the simulator's statuses, to cuda.h.
#include "plugins/cuda/driver_api.h"

#include "perf/gpu_check/cuda_calls.h"
#include "sim/cuda/driver.h"
#include "test/cuda/support.h"

#ifdef BATON_CUDA_ROOT
#include <cuda.h>
#endif

namespace baton::cuda {
namespace {

#if defined(CUDA_VERSION) && CUDA_VERSION >= 13000

// A type as we declare it: an enumeration of an int's size is an int.
template <class T>
struct Plain {
  using Type = T;
};
template <class T>
  requires(std::is_enum_v<T> && sizeof(T) == sizeof(int))
struct Plain<T> {
  using Type = int;
};
template <class T>
  requires std::is_enum_v<T>
struct Plain<T*> {
  using Type = typename Plain<T>::Type*;
};
template <class Returned, class... Parameters>
struct Plain<Returned (*)(Parameters...)> {
  using Type = typename Plain<Returned>::Type (*)(typename Plain<Parameters>::Type...);
};

#define SPELLING(name) #name

TEST(DriverApi, PrototypesAreThoseOfTheHeader) {
  // A name that the header redirects is an older function, whatever the prototype under it.
#define CHECK_FUNCTION(name, symbol, ...)                                                \
  EXPECT_TRUE((std::is_same_v<Plain<decltype(&symbol)>::Type, Status (*)(__VA_ARGS__)>)) \
      << #symbol;                                                                        \
  EXPECT_STREQ(SPELLING(symbol), #symbol);
  BATON_CUDA_REQUIRED_FUNCTIONS(CHECK_FUNCTION)
  BATON_CUDA_OPTIONAL_FUNCTIONS(CHECK_FUNCTION)
  BATON_CUDA_TECHNIQUE_FUNCTIONS(CHECK_FUNCTION)
  EXPECT_EQ(sizeof(CUuuid), uuid_bytes);
}

TEST(DriverApi, ConstantsAreThoseOfTheHeader) {
  struct Constant {
    const char* name;
    int ours;
    int theirs;
  };
#define PLUGIN_CONSTANT(name, cuda_name, value) {#cuda_name, api::name, cuda_name},
#define SIMULATOR_STATUS(name, cuda_name, value, text) {#cuda_name, sim::cuda::name, cuda_name},
  const Constant constants[] = {BATON_CUDA_CONSTANTS(PLUGIN_CONSTANT)
                                    BATON_SIM_CUDA_STATUSES(SIMULATOR_STATUS)};
  for (const Constant& constant : constants)
    EXPECT_EQ(constant.ours, constant.theirs) << constant.name;
}

#else

TEST(DriverApi, MatchesTheHeader) { GTEST_SKIP() << "no cuda.h of CUDA 13 or later"; }

#endif

}  // namespace
}  // namespace baton::cuda
