add_library(
  baton_plugin_cuda STATIC
  batch_starter.cpp context.cpp cuda_plugin.cpp device.cpp driver.cpp event_clock.cpp image.cpp
  module.cpp preferred_node.cpp queue.cpp submission.cpp waiting.cpp)
target_link_libraries(baton_plugin_cuda PUBLIC baton_interface)
