if(NOT CUBIST_NVCC)
  message(STATUS "bench_sort is left out: nvcc, which builds its peer, was not found")
  return()
endif()

# A library of its own, so that the CUDA runtime and nvcc's host compiler stay out of the program.
set(peer ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libcub_peer.so)
add_custom_command(
  OUTPUT ${peer}
  COMMAND ${CUBIST_NVCC} -O3 -arch=${CUBIST_NVCC_ARCHITECTURE} -ccbin ${CMAKE_CUDA_HOST_COMPILER} -shared
          -Xcompiler -fPIC -Xlinker -soname=libcub_peer.so -o ${peer} ${CMAKE_CURRENT_SOURCE_DIR}/cub.cu
  DEPENDS cub.cu cub.hpp)

add_executable(bench_sort main.cpp ../cuda/gpu.cpp ${peer})
target_link_libraries(bench_sort PRIVATE cubist_bench ${peer})
