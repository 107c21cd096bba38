// The cases of test/programs that stock libomptarget fails whichever plugin it has.
// docs/stock-plugins.md describes them for users.
#pragma once

namespace baton::test {

// Lists are separated by spaces.
struct StockFault {
  const char* reason;
  const char* cases;
  const char* versions = "16 17 18";
  const char* plugins = "host amdgpu cuda";  // The tests confirm the fault on the first.
  bool fails_promptly = true;                // False if it may hang or pass: then it is not run.
};

inline constexpr StockFault stock_faults[] = {
    {"it moves an entry's count once for each item that names it",
     "one_item_two_map_types aliases_move_the_count_once"},
    {"use_device_ptr loses an address that is not mapped",
     "use_device_ptr_keeps_what_is_unmapped maps_make_no_copy"},
    {"it takes a struct's members for an extension of its mapping",
     "members_keep_their_own_map_types", "16 17"},
    {"`always, to` overwrites an attached pointer", "attachment_survives_always"},
    {"it restores the value that a pointer had when first attached", "reattach_new_buffer"},
    {"it leaves an object that has a mapper mapped",
     "mapper_unmaps_its_owner mapper_on_data_constructs_and_update named_mapper "
     "mapper_on_an_array nested_mappers mapper_with_shared_and_empty_buffers"},
    {"it maps global variables only at the first construct",
     "globals_are_present_before_any_region"},
    {"a strided update copies the wrong elements",
     "update_of_an_inner_block update_with_steps update_with_an_offset_and_a_step "
     "update_of_a_two_dimensional_array strided_update_with_a_variable_length"},
    {"`close` on a member gives it storage that the kernel does not use",
     "close_on_part_of_a_struct_loses_no_write"},
    {"it lets a strided update of a member pass, which Baton refuses",
     "strided_update_of_a_member strided_update_beside_members"},
    {"it has no zero-copy maps", "zero_copy_on_request", "16 17", "amdgpu"},
    {"its error has other words than Baton's", "extending_a_mapping_fails"},
    {"it lacks omp_target_is_accessible, omp_get_uid_from_device and pausing",
     "host_by_its_number llvm_allocation_routines device_identifiers "
     "offload_resumes_after_a_pause"},
    {"it does not know omp_initial_device", "host_by_omp_initial_device"},
    {"it lacks omp_target_memset",
     "memset_fills_exactly_its_bytes memset_of_many_megabytes async_copies_in_order", "16 17"},
    {"it lacks asynchronous copies", "memcpy_rect_async", "16"},
    {"llvm_omp_target_lock_mem returns null", "maps_of_pinned_and_locked_memory", "18"},
    {"interop objects report a fixed vendor", "interop_names_the_device", "16 17 18",
     "amdgpu cuda"},
    {"it packs firstprivate variables without aligning them", "firstprivate_mixed_sizes", "16",
     "amdgpu"},
    {"it keeps the images and variables of a closed library",
     "reopened_library_starts_fresh libraries_take_turns reopening_leaks_nothing"},
    {"it crashes in a library that is registered after the first construct",
     "closing_one_library_leaves_another outside_main", "18"},
    {"it starts the driver before main, so no child can use it", "fork_around_offload", "16 17 18",
     "amdgpu cuda"},
    {"a thread that joins a mapping can upload a struct over its attached pointer",
     "threads_attach_the_same_pointer", "16", "host amdgpu cuda", false},
    {"`update from` and attaching unlock a mapping's mutex twice, which can abort another thread",
     "threads_update_slices_of_resident_data threads_attach_the_same_pointer", "17 18",
     "host amdgpu cuda", false},
    {"it loads an image under a lock that dlopen's caller needs, and reads closed libraries",
     "libraries_come_and_go_while_threads_offload", "16 17 18", "host amdgpu cuda", false},
    {"a region drops its references before its kernel ends, so an exit must wait for that kernel",
     "data_is_unmapped_under_a_running_region", "16 17 18", "amdgpu cuda", false},
    {"`enter data nowait` crashes if the program is optimised, as it is for GPUs",
     "nowait_data_constructs", "18", "host amdgpu cuda", false},
    {"interop waits for its dependences with a routine of libomp that can corrupt the stack",
     "interop_waits_for_its_dependences interop_waits_for_dependences_on_another_thread",
     "16 17 18", "host amdgpu cuda", false},
    {"a forked child hangs at exit", "forked_child_exits_normally", "16", "host amdgpu cuda",
     false},
};

}  // namespace baton::test
