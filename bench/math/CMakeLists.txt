# SLEEF is loaded at run time, and libdevice needs nvcc at build time. The program says which it lacks.
add_executable(bench_math main.cpp)
target_include_directories(bench_math PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(bench_math PRIVATE cubist_bench)

function(add_math_peer name source)
  add_library(${name} OBJECT ${source})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(bench_math PRIVATE ${name})
endfunction()

add_math_peer(math_sleef_avx2 sleef.cpp -mavx2 -mfma -DRUN=run_sleef_avx2 -DVECTOR_BYTES=32)
add_math_peer(math_sleef_avx512 sleef.cpp -mavx512f -DRUN=run_sleef_avx512 -DVECTOR_BYTES=64)

if(CUBIST_NVCC)
  set(CMAKE_CUDA_COMPILER ${CUBIST_NVCC})
  set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "The GPUs that the peers are compiled for")
  enable_language(CUDA)
  target_compile_definitions(bench_math PRIVATE CUBIST_BENCH_NVCC)
  add_math_peer(math_libdevice libdevice.cu -O3 -DLAUNCH=launch_libdevice)
  add_math_peer(math_fast_libdevice libdevice.cu -O3 --use_fast_math -DLAUNCH=launch_fast_libdevice -DONLY_F32)
endif()
