// dyn_groupprivate, whose routines and fallbacks exist from clang 23 on.
#include "test/programs/cases.h"

enum { teams = 3, threads = 4, too_much = 1 << 20 };

struct Seen {
  size_t size;
  int has_block;
  int is_in_shared_memory;
  int sum;  // Of what the team's threads left at the two ends of its block.
};

#pragma omp begin declare target
static void use_block(struct Seen* all) {
  struct Seen* seen = &all[omp_get_team_num()];
  int* block = omp_get_dyn_gprivate_ptr(0, omp_access_cgroup);
  seen->size = omp_get_dyn_gprivate_size(omp_access_cgroup) * ON_DEVICE;
  seen->has_block = block != NULL;
  seen->is_in_shared_memory = omp_get_dyn_gprivate_nofb_ptr(0, omp_access_cgroup) != NULL;
  seen->sum = ON_DEVICE;
  if (!block) return;
  int* end = block + seen->size / sizeof *block - threads;
#pragma omp parallel for num_threads(threads)
  for (int i = 0; i < threads; ++i) block[i] = end[i] = omp_get_team_num() + 1;
  for (int i = 0; i < threads; ++i) seen->sum += block[i] + end[i];
}
#pragma omp end declare target

static void check_blocks(const struct Seen* seen, size_t size, int is_in_shared_memory) {
  for (int team = 0; team < teams; ++team) {
    CHECK_EQUAL(seen[team].size, size);
    CHECK_EQUAL(seen[team].has_block, size > 0);
    CHECK_EQUAL(seen[team].is_in_shared_memory, is_in_shared_memory);
    CHECK_EQUAL(seen[team].sum, 1 + (size > 0 ? 2 * threads * (team + 1) : 0));
  }
}

CASE(what_fits_is_shared_memory) {
  struct Seen seen[teams];
#pragma omp target teams num_teams(teams) dyn_groupprivate(1024) map(from : seen)
  use_block(seen);
  check_blocks(seen, 1024, 1);
}

// The reduction's buffer lies beside the blocks.
CASE(too_much_is_device_memory_by_default) {
  struct Seen seen[teams];
  int total = 0;
#pragma omp target teams num_teams(teams) dyn_groupprivate(too_much) map(from : seen) \
    reduction(+ : total)
  {
    use_block(seen);
    total += 5;
  }
  check_blocks(seen, too_much, 0);
  CHECK_EQUAL(total, 5 * teams);
}

// The device runtime's own variables leave less than all of the GPU's 64 KiB.
CASE(what_does_not_fit_beside_the_kernel_falls_back) {
  struct Seen seen[teams];
#pragma omp target teams num_teams(teams) dyn_groupprivate(65536) map(from : seen)
  use_block(seen);
  check_blocks(seen, 65536, 0);
}

CASE(too_much_may_be_null) {
  struct Seen seen[teams];
#pragma omp target teams num_teams(teams) dyn_groupprivate(fallback(null) : too_much) \
    map(from : seen)
  use_block(seen);
  check_blocks(seen, 0, 0);
}

CASE_FAILS(too_much_may_be_an_error, "of shared memory per team") {
  struct Seen seen[teams];
#pragma omp target teams num_teams(teams) dyn_groupprivate(fallback(abort) : too_much) \
    map(from : seen)
  use_block(seen);
}
