// Macros for kernels that check their own results, and trap at the first wrong one.

// A kernel for gfx90a starts with the scratch resource in s[0:3], the address of the buffer in
// s[4:5], its work-group's ids in s6 to s8, and its work-item's ids in v0. It has 1 KiB of LDS and
// 64 bytes of scratch. The checks overwrite s[30:31], v31 and SCC.
.macro kernel name, f32_denormals=3
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_user_sgpr_private_segment_buffer 1
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_system_sgpr_workgroup_id_y 1
    .amdhsa_system_sgpr_workgroup_id_z 1
    .amdhsa_system_sgpr_private_segment_wavefront_offset 1
    .amdhsa_system_vgpr_workitem_id 2
    .amdhsa_group_segment_fixed_size 1024
    .amdhsa_private_segment_fixed_size 64
    .amdhsa_float_denorm_mode_32 \f32_denormals
    .amdhsa_next_free_sgpr 32
    .amdhsa_next_free_vgpr 40
    .amdhsa_accum_offset 32
  .end_amdhsa_kernel
  .text
  .p2align 8
\name:
  s_add_u32 s0, s0, s9
  s_addc_u32 s1, s1, 0
  s_load_dwordx2 s[4:5], s[4:5], 0
  s_waitcnt lgkmcnt(0)
.endm

.macro faulting name, instruction:vararg
  kernel \name
  v_mov_b32 v1, 0
  \instruction
  s_endpgm
.endm

.macro trap_unless_scc
  s_cbranch_scc1 1
  s_trap 2
.endm

// Every active lane of a register, vector or scalar, holds `value`.
.macro expect register, value
  v_mov_b32 v31, \value
  v_cmp_ne_u32 s[30:31], \register, v31
  s_cmp_eq_u64 s[30:31], 0
  trap_unless_scc
.endm

.macro expect_lane register, lane, value
  v_readlane_b32 s30, \register, \lane
  s_cmp_eq_u32 s30, \value
  trap_unless_scc
.endm

.macro expect_scc value
  s_cselect_b32 s30, 1, 0
  expect s30, \value
.endm

// With v1, v2 and v3 set to a, b and c, and v4 to 0x55555555, `instruction` leaves `result` in v4.
.macro vector result, a, b, c, instruction:vararg
  v_mov_b32 v1, \a
  v_mov_b32 v2, \b
  v_mov_b32 v3, \c
  v_mov_b32 v4, 0x55555555
  \instruction
  expect v4, \result
.endm

// With s10 and s11 set to a and b, and SCC to 1, `instruction` leaves `result` in s12, and `flag`
// in SCC.
.macro scalar result, flag, a, b, instruction:vararg
  s_mov_b32 s10, \a
  s_mov_b32 s11, \b
  s_mov_b32 s12, 0x55555555
  s_cmp_eq_u32 0, 0
  \instruction
  expect_scc \flag
  expect s12, \result
.endm
