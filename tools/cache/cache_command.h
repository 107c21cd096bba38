// `baton cache`: the disk cache of code compiled from bitcode. It follows the runtime's settings.
#pragma once

#include <string>
#include <vector>

#include "baton/result.h"

namespace baton::tools {

struct CacheOptions {
  std::vector<std::string> programs;  // These two are for `warm`.
  std::vector<std::string> architectures;
};

Result<int> list_cache(const CacheOptions& options);
Result<int> clear_cache(const CacheOptions& options);
Result<int> warm_cache(const CacheOptions& options);

}  // namespace baton::tools
