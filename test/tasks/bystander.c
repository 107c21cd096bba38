// OpenMP with no offload code: a chain of tasks, each of a kind of its own, and some plain tasks.
#include <stdio.h>

#define LINK(n) _Pragma("omp task depend(inout : state)") state = state * 3 + n;
#define FOUR_LINKS(n) LINK(n##0) LINK(n##1) LINK(n##2) LINK(n##3)

// The status shows that the program's own is passed on.
int main(void) {
  unsigned state = 0;
  int count = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int round = 0; round < 10; ++round) {
    FOUR_LINKS(1) FOUR_LINKS(2) FOUR_LINKS(3);
#pragma omp task
    __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
  }
  unsigned expected = 0;
  for (int i = 0; i < 120; ++i) expected = expected * 3 + 10 * (1 + i / 4 % 3) + i % 4;
  printf("%s order, %d plain tasks\n", state == expected ? "right" : "wrong", count);
  fflush(stdout);
  return 3;
}
