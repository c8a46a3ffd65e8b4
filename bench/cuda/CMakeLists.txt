if(NOT CUBIST_NVCC)
  message(STATUS "bench_cuda is left out: nvcc, which builds its peers, was not found")
  return()
endif()

# The program finds each peer's machine code, and its source for NVRTC, in a folder beside itself.
set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cuda_peers)
file(GLOB peers CONFIGURE_DEPENDS peers/*.cu)
foreach(peer IN LISTS peers)
  cmake_path(GET peer STEM name)
  # The n-body example is in a fast_math scope.
  set(flags -O3 $<$<STREQUAL:${name},gravity>:-use_fast_math> -arch=${CUBIST_NVCC_ARCHITECTURE})
  add_custom_command(
    OUTPUT ${folder}/${name}.cubin
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${CMAKE_COMMAND} -E copy ${peer} ${folder}
    COMMAND ${CUBIST_NVCC} ${flags} -ccbin ${CMAKE_CUDA_HOST_COMPILER} -cubin -o ${folder}/${name}.cubin ${peer}
    DEPENDS ${peer}
    COMMAND_EXPAND_LISTS)
  list(APPEND cubins ${folder}/${name}.cubin)
endforeach()

add_executable(bench_cuda main.cpp gpu.cpp kernels.cpp latency.cpp ${cubins})
target_link_libraries(bench_cuda PRIVATE cubist_bench)
