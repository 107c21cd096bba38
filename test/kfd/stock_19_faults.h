// The cases of test/programs that stock LLVM 19 fails by faults of its own.
#pragma once

namespace baton::test {

// Lists are separated by spaces.
struct Stock19Fault {
  const char* reason;
  const char* cases;
  bool fails_promptly = true;  // False if it may hang or pass: then it is not run.
  const char* release = "";    // Of ROCr, if the fault shows on only one.
};

inline constexpr Stock19Fault stock_19_faults[] = {
    {"it counts references, attaches pointers or unmaps mapped objects wrongly",
     "one_item_two_map_types aliases_move_the_count_once use_device_ptr_keeps_what_is_unmapped "
     "maps_make_no_copy attachment_survives_always reattach_new_buffer mapper_unmaps_its_owner "
     "mapper_on_data_constructs_and_update named_mapper mapper_on_an_array nested_mappers "
     "mapper_with_shared_and_empty_buffers close_on_part_of_a_struct_loses_no_write "
     "globals_are_present_before_any_region"},
    {"a strided update copies the wrong elements, or fails",
     "update_of_an_inner_block update_with_steps update_with_an_offset_and_a_step "
     "update_of_a_two_dimensional_array strided_update_with_a_variable_length"},
    {"its error has other words than Baton's",
     "extending_a_mapping_fails strided_update_of_a_member strided_update_beside_members"},
    {"it lacks a routine, a constant or an interop property",
     "host_by_its_number llvm_allocation_routines device_identifiers offload_resumes_after_a_pause "
     "host_by_omp_initial_device interop_names_the_device interop_waits_for_its_dependences"},
    {"it keeps the images and variables of a closed library",
     "reopened_library_starts_fresh libraries_take_turns"},
    {"it starts the driver before main, and destroys its queues in a forked child",
     "fork_around_offload forked_child_exits_normally"},
    {"it reads what a closed library has left behind",
     "closing_one_library_leaves_another reopening_leaks_nothing "
     "libraries_come_and_go_while_threads_offload",
     false},
    {"it stages small firstprivate arrays from a buffer that it has freed",
     "firstprivate_mixed_sizes", false},
    {"a thread that joins a mapping can upload a struct over its attached pointer",
     "threads_attach_the_same_pointer", false},
    {"`update from` unlocks a mapping's mutex twice, which aborts a thread that is taking it",
     "threads_update_slices_of_resident_data", false},
    {"an exit waits for the kernel of a region that has dropped its references",
     "data_is_unmapped_under_a_running_region", false},
    {"a region drops its references at launch, so another's copy back can overtake its kernel",
     "threads_map_one_counter threads_map_one_large_array threads_that_openmp_did_not_start "
     "threads_enter_and_exit_the_same_data nowait_regions_share_one_counter "
     "data_comes_and_goes_on_another_thread",
     false},
    {"interop waits for its dependences with a routine of libomp that can corrupt the stack",
     "interop_waits_for_dependences_on_another_thread", false},
    {"it believes this release, which says that no kernel has a dynamic stack",
     "recursion_needs_a_stack arith_calls", true, "5.2"},
    {"it has no other way when read-only pages cannot be locked",
     "read_only_pages_and_reused_addresses", true, "5.2"},
};

}  // namespace baton::test
