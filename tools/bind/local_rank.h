// This process's place among the ranks on its node, as its launcher states it.
#pragma once

#include "tools/system/process.h"

namespace baton::tools {

struct LocalRank {
  std::size_t index = 0;
  std::size_t count = 1;
};

// From Open MPI's, MPICH's or Slurm's variables. Without a launcher, the only rank.
Result<LocalRank> find_local_rank(const Variables& variables);

}  // namespace baton::tools
