// Kernels whose outcome interpreter_test.cpp judges.
.include "macros.s"

faulting wrong_vector_result, vector 4, 1, 2, 0, v_add_u32 v4, v1, v2
faulting wrong_scalar_flag, scalar 3, 1, 1, 2, s_add_u32 s12, s10, s11
faulting wrong_lane, expect_lane v0, 3, 4
faulting read_before_buffer, global_load_dword v2, v1, s[4:5] offset:-4
faulting write_across_buffer_end, global_store_dwordx2 v1, v[2:3], s[4:5] offset:4092
faulting scalar_read_after_buffer, s_load_dword s10, s[4:5], 4096
faulting misaligned_atomic, global_atomic_add v1, v0, s[4:5] offset:2
faulting jump_into_data, s_setpc_b64 s[4:5]
faulting lds_overrun, ds_read_b64 v[2:3], v1 offset:1020
faulting scratch_overrun, buffer_store_dword v0, off, s[0:3], 0 offset:64
faulting missing_opcode, v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]
faulting missing_modifier, v_mad_u32_u24 v2, v0, v0, v0 clamp
faulting missing_operand, s_mov_b32 s10, src_vccz
faulting missing_rounding_mode, s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1
faulting no_instruction, .long 0xffffffff
faulting unallocated_register, v_mov_b32 v40, 0
faulting unallocated_accumulator, v_accvgpr_write_b32 a8, 0

kernel write_to_code
  s_getpc_b64 s[10:11]
  v_mov_b32 v1, 0
  global_store_dword v1, v0, s[10:11]
  s_endpgm

// The buffer's first word counts entries; each lane appends `value`.
.macro append value
  v_mov_b32 v10, 0
  v_mov_b32 v11, 1
  global_atomic_add v11, v10, v11, s[4:5] glc
  v_lshlrev_b32 v11, 2, v11
  global_store_dword v11, \value, s[4:5] offset:4
.endm

// Appends, one hexadecimal digit each: the group's z, y and x, then the work-item's z, y and x.
kernel list_work_items
  s_lshl4_add_u32 s10, s8, s7
  s_lshl4_add_u32 s10, s10, s6
  v_mov_b32 v1, s10
  .irp position, 20, 10, 0
    v_bfe_u32 v2, v0, \position, 10
    v_lshl_add_u32 v1, v1, 4, v2
  .endr
  append v1
  s_endpgm

// For groups of 256. Wave 3 ends at once; the others append what the next of them left in LDS.
kernel exchange_at_barrier
  v_cmp_le_u32 vcc, 192, v0
  s_cbranch_vccnz .Lexchanged
  v_lshlrev_b32 v1, 2, v0
  ds_write_b32 v1, v0
  s_barrier
  v_add_u32 v1, 256, v1
  v_subrev_u32 v2, 768, v1
  v_min_u32 v1, v1, v2
  ds_read_b32 v2, v1
  append v2
.Lexchanged:
  s_endpgm

// For 8 groups of 128. Each wave spins, without sleeping, until the buffer's first word has
// counted all those that come after it in the grid.
kernel take_turns_backwards
  v_readfirstlane_b32 s10, v0
  s_lshl_b32 s11, s6, 7
  s_add_u32 s10, s10, s11
  s_sub_u32 s10, 1024 - 64, s10
  v_mov_b32 v1, 0
.Lspin:
  global_load_dword v2, v1, s[4:5] glc
  v_cmp_ne_u32 vcc, s10, v2
  s_cbranch_vccnz .Lspin
  v_mov_b32 v2, 1
  global_atomic_add v1, v2, s[4:5]
  s_endpgm
