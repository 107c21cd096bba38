// What gfx942 does differently from gfx90a. The check_ kernels judge themselves, each as one wave;
// interpreter_test.cpp judges the others.
.include "macros.s"

// The address of the arguments is in s[0:1], and `preloaded` dwords of them follow it, from dword
// `first_preloaded` on. Then comes the work-group's x.
.macro descriptor name, scratch=1, preloaded=0, first_preloaded=0
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_user_sgpr_kernarg_preload_length \preloaded
    .amdhsa_user_sgpr_kernarg_preload_offset \first_preloaded
    .amdhsa_enable_private_segment \scratch
    .amdhsa_system_vgpr_workitem_id 2
    .amdhsa_group_segment_fixed_size 1024
    .amdhsa_private_segment_fixed_size 64
    .amdhsa_next_free_sgpr 32
    .amdhsa_next_free_vgpr 32
    .amdhsa_accum_offset 32
  .end_amdhsa_kernel
  .text
  .p2align 8
\name:
  // Only firmware that cannot preload runs these.
  .if \preloaded
    .rept 64
      s_trap 2
    .endr
  .endif
.endm

// The address of the buffer is in s[4:5].
.purgem kernel
.macro kernel name
  descriptor \name
  s_load_dwordx2 s[4:5], s[0:1], 0
  s_waitcnt lgkmcnt(0)
.endm

// `instruction` leaves these words in v[4:5].
.macro wide high, low, instruction:vararg
  \instruction
  expect v4, \low
  expect v5, \high
.endm

kernel check_wide_integers
  s_mov_b32 s10, 0xf0000000
  s_mov_b32 s11, 1
  wide 1, 0xf0000000, v_mov_b64 v[4:5], s[10:11]
  wide -1, -2, v_mov_b64 v[4:5], -2
  wide 0, 0x80000000, v_mov_b64 v[4:5], 0x80000000
  wide 0x3ff00000, 0, v_mov_b64 v[4:5], 1.0
  v_mov_b64 v[2:3], s[10:11]
  wide 3, 0xe0000000, v_lshl_add_u64 v[4:5], v[2:3], 0, s[10:11]
  wide 0x1e, -1, v_lshl_add_u64 v[4:5], v[2:3], 4, -1
  wide 1, 0xf0000001, v_lshl_add_u64 v[4:5], v[2:3], 5, 1
  v_mov_b32 v1, 2
  wide 7, 0xc0000000, v_lshl_add_u64 v[4:5], s[10:11], v1, 0
  v_mov_b32 v2, v0
  v_add_u32 v3, 100, v0
  v_mov_b64_dpp v[4:5], v[2:3] row_newbcast:3
  expect_lane v4, 20, 19
  expect_lane v5, 20, 119
  s_endpgm

// (1 + 2^-12)^2 - 1 keeps its last bit only if the product is not rounded.
kernel check_fused_multiply_adds_with_a_literal
  vector 0x41200000, 2.0, 4.0, 0, v_fmamk_f32 v4, v1, 0x40400000, v2
  vector 0x41300000, 2.0, 4.0, 0, v_fmaak_f32 v4, v1, v2, 0x40400000
  vector 0x3a000400, 0x3f800800, -1.0, 0, v_fmamk_f32 v4, v1, 0x3f800800, v2
  vector 0x3a000400, 0x3f800800, 0, 0, v_fmaak_f32 v4, v1, v1, 0xbf800000
  s_endpgm

kernel check_architected_scratch
  expect s2, 0           // The work-group's x,
  expect s3, 0xdeadbeef  // and no scratch offset after it.
  s_mov_b32 s10, 8
  v_mov_b32 v1, 4
  scratch_store_dword v1, v0, s10 offset:4
  scratch_store_dword off, v1, off offset:20
  scratch_load_dwordx2 v[4:5], off, s10 offset:8
  expect v4, v0
  expect v5, 4
  scratch_load_dword v6, v1, off offset:12
  expect v6, v0
  s_mov_b64 s[10:11], src_private_base
  v_lshl_add_u64 v[2:3], s[10:11], 0, 16
  flat_load_dword v7, v[2:3]
  expect v7, v0
  s_endpgm

kernel check_cache_bits
  v_lshlrev_b32 v1, 2, v0
  global_store_dword v1, v0, s[4:5] sc0 sc1 nt
  buffer_wbl2 sc0 sc1
  buffer_inv sc1
  global_load_dword v2, v1, s[4:5] sc0 nt
  expect v2, v0
  // Of the three, only sc0 makes an atomic return. Its destination field is otherwise 0, for v0.
  v_mov_b32 v3, 100
  global_atomic_add v1, v3, s[4:5] sc1 nt
  expect v0, v2
  global_atomic_swap v4, v1, v3, s[4:5] sc0 sc1
  v_add_u32 v2, 100, v0
  expect v4, v2
  s_endpgm

kernel check_float_atomics
  v_mov_b64 v[2:3], s[4:5]
  v_mov_b32 v1, 0.5
  flat_atomic_add_f32 v4, v[2:3], v1 sc0
  expect_lane v4, 8, 4.0
  v_mov_b32 v1, 0x40003c00
  flat_atomic_pk_add_f16 v[2:3], v1 offset:4
  flat_load_dwordx2 v[4:5], v[2:3]
  expect v4, 0x42000000
  expect v5, 0x58005400
  v_mov_b32 v2, 0
  ds_write_b32 v2, v2
  ds_pk_add_f16 v2, v1
  ds_pk_add_rtn_f16 v4, v2, v1
  expect_lane v4, 1, 0x58105410
  s_endpgm

descriptor check_preloading_from_an_offset, preloaded=1, first_preloaded=1
  s_load_dword s10, s[0:1], 4
  s_cmp_eq_u32 s2, s10
  trap_unless_scc
  expect s3, 0
  s_endpgm

// Stores 100 + the group's x in that word of the buffer.
descriptor mark_group, preloaded=2
  v_lshlrev_b32_e64 v1, 2, s4
  v_add_u32_e64 v2, s4, 50
  v_add_u32 v2, 50, v2
  global_store_dword v1, v2, s[2:3]
  s_endpgm

kernel store_work_item_ids
  v_mbcnt_lo_u32_b32 v1, -1, 0
  v_mbcnt_hi_u32_b32 v1, -1, v1
  v_lshlrev_b32 v1, 2, v1
  global_store_dword v1, v0, s[4:5]
  s_endpgm

faulting scratch_overrun, scratch_store_dword off, v0, off offset:64
faulting write_flat_scratch, s_mov_b32 flat_scratch_lo, 0
faulting convert_fp8, v_cvt_f32_fp8 v2, v1
faulting add_bf16, global_atomic_pk_add_bf16 v1, v0, s[4:5]
faulting load_into_lds, global_load_lds_dword v1, s[4:5]
faulting multiply_matrices, v_mfma_f32_16x16x8_xf32 v[4:7], v[0:1], v[2:3], v[4:7]
faulting read_chiplet_number, s_getreg_b32 s10, hwreg(HW_REG_XCC_ID)
faulting opcode_of_gfx90a, .long 0x2c040301  // v_mac_f32 v2, v1, v1
faulting opcode_of_gfx950, .long 0x7e04b101  // v_prng_b32 v2, v1

descriptor scratch_not_enabled, scratch=0
  scratch_store_dword off, v0, off
  s_endpgm

descriptor preload_past_arguments, preloaded=3
  s_endpgm

// The assembler refuses to make this descriptor.
.rodata
.p2align 6
.globl too_few_user_registers.kd
too_few_user_registers.kd:
  .zero 52
  .long 3 << 1   // Three user registers,
  .short 1 << 3  // for the address of the arguments
  .short 2       // and two dwords of them.
  .zero 4
