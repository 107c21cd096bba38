// The sizes and argument lists that the scenarios share with their floors.
#pragma once

enum {
  ARRAYS = 16,
  ARRAY_WORDS = 4096 / sizeof(long),
  UPDATE_WORDS = 256 / sizeof(long),
  SMALLEST_ALLOCATION = 64,
  ALLOCATION_SIZES = 17,  // They double, up to 4 MiB.
  LARGEST_RANDOM_SIZE = 16 << 20,
  CHAIN_LENGTH = 16,
  LAUNCHES = 128,
  TABLE_WORDS = (1 << 20) / sizeof(long),
  INPUT_WORDS = 2048 / sizeof(long),
  OUTPUT_WORDS = 8192 / sizeof(long),
};

static inline long words_in(long bytes) { return (bytes + sizeof(long) - 1) / sizeof(long); }

// From 512 B to 8 KiB, and different in consecutive passes.
static inline long temporary_words(long pass) { return 64 * (1 + pass % 16); }

// The same for every runtime, since it depends only on the pass.
static inline long random_below(long limit, long pass) {
  unsigned long bits = pass + 1;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15;
  return (long)(bits >> 32) % limit;
}

static inline long random_size(long pass) { return 1 + random_below(LARGEST_RANDOM_SIZE, pass); }

#define PRAGMA_TEXT(...) _Pragma(#__VA_ARGS__)
#define PRAGMA(...) PRAGMA_TEXT(__VA_ARGS__)

// EACH<N>(f) applies f to N different numbers, which can also end a name.
#define EACH4_AFTER(f, prefix) f(prefix##0) f(prefix##1) f(prefix##2) f(prefix##3)
#define EACH16_AFTER(f, prefix) \
  EACH4_AFTER(f, prefix##0)     \
  EACH4_AFTER(f, prefix##1) EACH4_AFTER(f, prefix##2) EACH4_AFTER(f, prefix##3)
#define EACH64_AFTER(f, prefix) \
  EACH16_AFTER(f, prefix##0)    \
  EACH16_AFTER(f, prefix##1) EACH16_AFTER(f, prefix##2) EACH16_AFTER(f, prefix##3)
#define EACH1(f) f(0)
#define EACH4(f) EACH1(f) f(1) f(2) f(3)
#define EACH8(f) EACH4(f) f(4) f(5) f(6) f(7)
#define EACH16(f) EACH8(f) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
#define EACH64(f) EACH64_AFTER(f, 1)
#define EACH256(f) EACH64(f) EACH64_AFTER(f, 2) EACH64_AFTER(f, 3) EACH64_AFTER(f, 4)

#define EACH_ARGUMENT_COUNT(f) f(1) f(4) f(16) f(64) f(256)
