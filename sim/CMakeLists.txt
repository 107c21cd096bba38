foreach(part core gfx9 hsa kfd cuda)
  add_subdirectory(${part})
endforeach()
