# The device library, once for each layout of the RPC client: lib/baton/device/libbaton-device<N>.a.
#
# It is bitcode for no processor in particular, so it links for every AMD GPU, and with the clang
# that builds it or any later one. It travels as clang's own offload objects do, inside a host
# object, which makes clang optimise it together with the program's device code. Clang 19 would
# compile an archive of bare bitcode apart, and size a kernel's registers without it.
file(REAL_PATH "${BATON_AMDGPU_CLANG}" clang)
cmake_path(GET clang PARENT_PATH clang_folder)
find_program(BATON_OFFLOAD_PACKAGER clang-offload-packager HINTS "${clang_folder}" REQUIRED)

set(folder "${BATON_LIB_DIR}/device")
file(MAKE_DIRECTORY "${folder}")
set(source "${CMAKE_CURRENT_SOURCE_DIR}/stdio.c")
set(archives "")
foreach(dialect 19 20 23)
  set(name "stdio${dialect}")
  set(archive "${folder}/libbaton-device${dialect}.a")
  add_custom_command(
    OUTPUT "${archive}"
    BYPRODUCTS ${name}.bc ${name}.offload ${name}.o
    COMMAND "${clang}" --target=amdgcn-amd-amdhsa -nogpulib -Xclang -mcode-object-version=none
            -std=c23 -O2 -Wall -Wextra -ffreestanding -fconvergent-functions -fvisibility=hidden
            -fno-ident -DBATON_DIALECT=${dialect} "-I${PROJECT_SOURCE_DIR}" -emit-llvm -c
            "${source}" -o ${name}.bc
    COMMAND "${BATON_OFFLOAD_PACKAGER}" -o ${name}.offload
            --image=file=${name}.bc,triple=amdgcn-amd-amdhsa,arch=generic,kind=openmp
    COMMAND "${clang}" -Xclang -fembed-offload-object=${name}.offload -x c -c /dev/null -o ${name}.o
    COMMAND "${CMAKE_AR}" rcsD "${archive}" ${name}.o
    DEPENDS "${source}" client.h
    COMMENT "Building the device library for LLVM ${dialect}'s RPC client"
    VERBATIM)
  list(APPEND archives "${archive}")
endforeach()
add_custom_target(baton_device_library ALL DEPENDS ${archives})
install(FILES ${archives} DESTINATION "${BATON_LIB_SUBDIR}/device")
