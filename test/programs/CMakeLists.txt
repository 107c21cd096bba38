# Builds every program here with every compiler, as offload/clang<N>/<name>; <name>.lib.c becomes
# lib<name>.so. A program prints PASS and exits with 0 only if it got right answers on a device.
# One comment line may say what it needs, in words separated by spaces:
#
#   // needs: clang>=19 plugins=host,amdgpu env=HSA_XNACK=1 libraries=counter options=-O2 cases
#
#   clang>=N, clang=N,M   the compilers that can build it
#   plugins=A,B           where it runs; by default host, amdgpu and cuda
#   env=NAME=VALUE        a variable for its runs; may be repeated
#   libraries=A,B         <name>.lib.c files that it links
#   options=A,B           further compiler flags
#   cases                 it uses cases.h, and each case is run as a process of its own
#
# What runs on amdgpu is also built by clang 19 for gfx942 alone, in offload/clang19/gfx942, except
# in a sanitizer's build.

set(target_of_host x86_64)
set(target_of_amdgpu gfx90a)
set(target_of_cuda sm_90)

# Also appends "name compilers plugins cases|whole variables..." to `manifest`, for test/openmp.
function(add_program source)
  cmake_path(GET source STEM name)
  file(STRINGS "${source}" needs REGEX "^// needs:" LIMIT_COUNT 1)
  string(REPLACE "// needs:" "" needs "${needs}")
  separate_arguments(needs UNIX_COMMAND "${needs}")
  set(clang ${BATON_KNOWN_CLANG_VERSIONS})
  set(plugins host amdgpu cuda)
  set(form whole)
  foreach(list libraries options variables targets)
    set(${list} "")
  endforeach()
  foreach(need IN LISTS needs)
    if(need MATCHES "^clang>=([0-9]+)$")
      list(FIND clang ${CMAKE_MATCH_1} first)
      list(SUBLIST clang ${first} -1 clang)
    elseif(need MATCHES "^(clang|plugins|libraries|options)=(.+)")
      string(REPLACE "," ";" ${CMAKE_MATCH_1} "${CMAKE_MATCH_2}")
    elseif(need MATCHES "^env=(.+=.*)")
      string(APPEND variables " ${CMAKE_MATCH_1}")
    elseif(need STREQUAL "cases")
      set(form cases)
    else()
      message(FATAL_ERROR "${source} needs '${need}', which ${CMAKE_CURRENT_LIST_FILE} does not know")
    endif()
  endforeach()

  foreach(plugin IN LISTS plugins)
    list(APPEND targets ${target_of_${plugin}})
  endforeach()
  if(cuda IN_LIST plugins AND NOT host IN_LIST plugins)
    list(PREPEND targets x86_64)  # The simulated CUDA driver runs each kernel's x86-64 twin.
  endif()
  foreach(library IN LISTS libraries)
    list(APPEND options -l${library})
  endforeach()
  list(TRANSFORM libraries PREPEND offload_ OUTPUT_VARIABLE dependencies)
  if(source MATCHES "\\.lib\\.c(pp)?$")
    set(shared SHARED)
  else()
    list(JOIN clang "," clang_text)
    list(JOIN plugins "," plugins_text)
    set(manifest "${manifest}${name} ${clang_text} ${plugins_text} ${form}${variables}\n"
        PARENT_SCOPE)
  endif()
  baton_offload_program(${name} SOURCE "${source}" ${shared} CLANG ${clang} TARGETS ${targets}
                        OPTIONS -fopenmp-version=51 ${options} DEPENDS ${dependencies})
  add_dependencies(offload_programs offload_${name})

  if(amdgpu IN_LIST plugins AND 19 IN_LIST clang AND NOT BATON_SANITIZE)
    list(TRANSFORM libraries PREPEND offload_gfx942_ OUTPUT_VARIABLE dependencies)
    baton_offload_program(${name} SOURCE "${source}" ${shared} FOLDER gfx942 TARGETS gfx942
                          OPTIONS -fopenmp-version=51 ${options} DEPENDS ${dependencies})
    add_dependencies(offload_gfx942_programs offload_gfx942_${name})
  endif()
endfunction()

add_custom_target(offload_programs)
add_custom_target(offload_gfx942_programs)
set(manifest "")
file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source IN LISTS sources)
  add_program("${source}")
endforeach()
file(WRITE "${PROJECT_BINARY_DIR}/offload/programs.txt" "${manifest}")
