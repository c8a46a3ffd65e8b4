find_package(PNG REQUIRED)

add_library(cubist_example STATIC example.cpp)
target_link_libraries(cubist_example PUBLIC cubist::cubist PRIVATE PNG::PNG)
add_custom_target(examples)

set(no_device "cannot load (the NVIDIA driver|the Vulkan loader|wgpu-native)|finds (no|a device)|no /dev/kfd|no driver is")
# Each other source is a program.
file(GLOB programs CONFIGURE_DEPENDS *.cpp)
list(FILTER programs EXCLUDE REGEX "/example\\.cpp$")
foreach(program IN LISTS programs)
  cmake_path(GET program STEM example)
  add_executable(${example} ${program})
  target_link_libraries(${example} PRIVATE cubist_example)
  add_dependencies(examples ${example})

  # Each example checks its own results.
  foreach(device cuda hip vulkan webgpu cpu check)
    add_test(NAME example.${example}/${device} COMMAND ${example})
    set_tests_properties(example.${example}/${device} PROPERTIES ENVIRONMENT "CUBIST_DEVICE=${device};CUBIST_CACHE_SIZE=0")
  endforeach()
  foreach(device cuda hip vulkan webgpu)
    set_tests_properties(example.${example}/${device} PROPERTIES SKIP_REGULAR_EXPRESSION "${no_device}")
  endforeach()
endforeach()

add_subdirectory(gpt2)

if(TARGET cubist::mpi)
  add_executable(heat heat/heat.cpp)
  target_link_libraries(heat PRIVATE cubist::mpi)
  foreach(ranks 1 2 4)
    cubist_add_mpi_test(example.heat/${ranks} ${ranks} $<TARGET_FILE:heat>)
  endforeach()
endif()

foreach(device cuda hip vulkan webgpu cpu)
  set_property(TEST example.matmul/${device} APPEND PROPERTY SKIP_REGULAR_EXPRESSION "lacks the feature")
endforeach()
