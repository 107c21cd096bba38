// Kernels for one thread, built for every plugin's target.
#if defined(__AMDGPU__)
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected")))
#elif defined(__NVPTX__)
#define KERNEL __attribute__((nvptx_kernel))
#else
#define KERNEL
#endif

#if defined(__AMDGPU__)
#define PAUSE() __builtin_amdgcn_s_sleep(64)
#else
#define PAUSE() (void)0
#endif

typedef unsigned long Word;

__attribute__((visibility("protected"))) Word counter = 7;
__attribute__((visibility("protected"))) volatile Word constructed[3];

__attribute__((constructor)) void construct(void) { constructed[1] += 41; }

KERNEL void add(Word* to, const Word* from, Word count, Word addend) {
  for (Word i = 0; i < count; ++i) to[i] = from[i] + addend;
}

// A step of perf/gpu_check's stencil.
KERNEL void stencil(Word* to, const Word* from, Word count, Word addend) {
  for (Word i = 1; i + 1 < count; ++i) to[i] = from[i - 1] + 3 * from[i] + from[i + 1] + addend;
}

KERNEL void count(void) { ++counter; }

// Runs until the host sets the word. An atomic load is a plain instruction on a GPU, in which
// ThreadSanitizer would see a race.
KERNEL void hold(unsigned* released) {
  while (!__sync_bool_compare_and_swap(released, 1, 1)) PAUSE();
}

// More arguments than any calling convention has registers for.
KERNEL void store_ten(Word* to, Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,
                      Word i, Word j) {
  const Word values[] = {a, b, c, d, e, f, g, h, i, j};
  for (int at = 0; at < 10; ++at) to[at] = values[at];
}

// The rest serves the techniques of perf/gpu_check on NVIDIA GPUs, and may have many threads.
#if defined(__NVPTX__)
#define THREAD \
  (__nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x())
#define THREADS (__nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_ntid_x())

// True on one thread, once the host can see what all the others have written.
static int is_last_to_finish(unsigned* finished_blocks) {
  const unsigned last = __nvvm_read_ptx_sreg_nctaid_x() - 1;
  __syncthreads();
  if (__nvvm_read_ptx_sreg_tid_x() != 0) return 0;
  __nvvm_membar_sys();
  if (last == 0) return 1;
  if (__nvvm_atom_inc_gen_ui(finished_blocks, last) != last) return 0;
  __nvvm_membar_sys();
  return 1;
}
#elif !defined(__AMDGPU__)
#define THREAD 0
#define THREADS 1
static int is_last_to_finish(unsigned* finished_blocks) { return 1; }
#endif

#ifdef THREAD
// Then sets the flag to the value, if there is a flag.
KERNEL void copy_words(Word* to, const Word* from, Word count, volatile Word* flag, Word value,
                       unsigned* finished_blocks) {
  for (Word i = THREAD; i < count; i += THREADS) to[i] = from[i];
  if (flag && is_last_to_finish(finished_blocks)) *flag = value;
}

#define EIGHT(f, high) \
  f(high##0) f(high##1) f(high##2) f(high##3) f(high##4) f(high##5) f(high##6) f(high##7)
#define EACH_OCTAL(f) \
  EIGHT(f, 0)         \
  EIGHT(f, 01) EIGHT(f, 02) EIGHT(f, 03) EIGHT(f, 04) EIGHT(f, 05) EIGHT(f, 06) EIGHT(f, 07)
#define DECLARE_WORD(n) , Word word##n
#define STORE_WORD(n) \
  if (n < count) to[n] = word##n;

// Stores the first `count` of its 64 further arguments.
KERNEL void store_arguments(Word* to, Word count EACH_OCTAL(DECLARE_WORD)) {
  EACH_OCTAL(STORE_WORD)
}
#endif
