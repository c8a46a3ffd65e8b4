find_package(PNG REQUIRED)

add_library(cubist_example STATIC example.cpp)
target_link_libraries(cubist_example PUBLIC cubist::cubist)
add_custom_target(examples)

foreach(example gelu reduce sgemm mandelbrot nbody)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE cubist_example)
  add_dependencies(examples ${example})

  # Each example checks its own results.
  foreach(device cuda cpu check)
    add_test(NAME example.${example}/${device} COMMAND ${example})
    set_tests_properties(example.${example}/${device} PROPERTIES ENVIRONMENT "CUBIST_DEVICE=${device};CUBIST_CACHE_SIZE=0")
  endforeach()
  set_tests_properties(example.${example}/cuda PROPERTIES SKIP_REGULAR_EXPRESSION "cannot load the NVIDIA driver|finds no GPU")
endforeach()

target_link_libraries(mandelbrot PRIVATE PNG::PNG)
