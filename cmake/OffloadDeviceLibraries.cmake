# Debian's ROCm device libraries predate newer GPUs such as gfx942. All that they lack for one is a
# file with its number.

# Fills FOLDER with links to the libraries in INSTALLED, and with that file for each further
# processor that CLANG knows. The result serves as --rocm-device-lib-path for all of them.
function(baton_complete_device_libraries folder installed clang)
  file(MAKE_DIRECTORY "${folder}")
  file(GLOB libraries RELATIVE "${installed}" "${installed}/*.bc")
  foreach(library IN LISTS libraries)
    file(CREATE_LINK "${installed}/${library}" "${folder}/${library}" SYMBOLIC)
  endforeach()

  set(compile "${clang}" --target=amdgcn-amd-amdhsa -nogpulib -w)
  execute_process(COMMAND ${compile} --print-supported-cpus OUTPUT_VARIABLE known
                  ERROR_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "gfx[0-9]+[0-9][0-9a-f]" processors "${known}")
  foreach(processor IN LISTS processors)
    string(REPLACE gfx "${folder}/oclc_isa_version_" file "${processor}")
    if(EXISTS "${file}.bc")
      continue()
    endif()
    # The last two digits, the minor version and the stepping, are hexadecimal.
    string(REGEX REPLACE "gfx(.+)(.)(.)" "\\1 * 1000 + 0x\\2 * 100 + 0x\\3" formula "${processor}")
    math(EXPR number "${formula}")
    file(WRITE "${file}.ll"
         "@__oclc_ISA_version = linkonce_odr protected addrspace(4) constant i32 ${number}\n")
    # Any pass would drop the constant, which nothing uses yet.
    execute_process(COMMAND ${compile} -c -emit-llvm -Xclang -disable-llvm-passes "${file}.ll"
                            -o "${file}.bc" COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endfunction()
