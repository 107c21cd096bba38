// Kernels that show what the AMDGPU plugin has set up. They are in C, since OpenCL has no
// recursion.
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected")))
#define LDS __attribute__((address_space(3)))
#define CONSTANT __attribute__((address_space(4)))

__attribute__((visibility("protected"))) volatile int life;

__attribute__((constructor)) void construct(void) { life = 1; }
__attribute__((destructor)) void destruct(void) { life = 2; }

// The last thread of the grid stores the dispatch packet, then that many words of hidden arguments.
KERNEL void show_launch(unsigned* to, unsigned hidden_words) {
  const CONSTANT unsigned* packet = (const CONSTANT unsigned*)__builtin_amdgcn_dispatch_ptr();
  const CONSTANT unsigned* hidden = (const CONSTANT unsigned*)__builtin_amdgcn_implicitarg_ptr();
  const unsigned x = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
                     __builtin_amdgcn_workitem_id_x();
  const unsigned y = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() +
                     __builtin_amdgcn_workitem_id_y();
  const unsigned z = __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() +
                     __builtin_amdgcn_workitem_id_z();
  if (x + 1 != packet[3] || y + 1 != packet[4] || z + 1 != packet[5]) return;
  for (unsigned i = 0; i < 16; ++i) to[i] = packet[i];
  for (unsigned i = 0; i < hidden_words; ++i) to[16 + i] = hidden[i];
}

KERNEL void store_narrow(unsigned char a, unsigned long* to, unsigned short b, unsigned c) {
  to[0] = a;
  to[1] = b;
  to[2] = c;
}

struct Wide {
  unsigned long words[3];
};
KERNEL void take_wide(unsigned long* to, struct Wide wide) { *to = wide.words[2]; }

// Reverses 64 numbers through static LDS, then back through the end of the dynamic part.
KERNEL void use_shared(unsigned* to, unsigned dynamic_bytes) {
  static volatile LDS unsigned fixed[64] __attribute__((loader_uninitialized));
  volatile LDS unsigned* dynamic =
      (LDS unsigned*)(__builtin_amdgcn_groupstaticsize() + dynamic_bytes) - 64;
  const unsigned lane = __builtin_amdgcn_workitem_id_x();
  fixed[lane] = lane;
  __builtin_amdgcn_s_barrier();
  dynamic[lane] = fixed[63 - lane] * 3;
  __builtin_amdgcn_s_barrier();
  to[lane] = dynamic[63 - lane] + fixed[lane];
}

static __attribute__((noinline)) unsigned sum_down(unsigned depth) {
  volatile unsigned frame[64];
  frame[depth % 64] = depth;
  return depth == 0 ? 0 : sum_down(depth - 1) + frame[depth % 64];
}
KERNEL void recurse(unsigned* to, unsigned depth) { *to = sum_down(depth); }

KERNEL void hold(unsigned* released) {
  // An atomic load is a plain instruction, in which ThreadSanitizer would see a race.
  while (!__sync_bool_compare_and_swap(released, 1, 1)) __builtin_amdgcn_s_sleep(64);
}

KERNEL void trap(void) { __builtin_trap(); }

KERNEL void increment(unsigned* value) { ++*value; }

#ifdef HOSTCALL
__attribute__((visibility("protected"))) long needs_hostcall_buffer;
#endif
