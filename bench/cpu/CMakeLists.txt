# Each peer is optional, and the program says which it lacks.
add_executable(bench_cpu main.cpp pocl.cpp native.cpp)
target_link_libraries(bench_cpu PRIVATE cubist_bench)

find_package(OpenCL)
if(OpenCL_FOUND)
  target_compile_definitions(bench_cpu PRIVATE CUBIST_BENCH_OPENCL)
  target_link_libraries(bench_cpu PRIVATE OpenCL::OpenCL)
endif()

find_package(OpenMP COMPONENTS CXX)
if(OpenMP_FOUND)
  target_link_libraries(bench_cpu PRIVATE OpenMP::OpenMP_CXX)
  set_source_files_properties(native.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno")
endif()

# Every gang width that ISPC offers for 32-bit data; the benchmark keeps the fastest.
find_program(CUBIST_ISPC ispc)
if(CUBIST_ISPC AND OpenMP_FOUND)
  target_compile_definitions(bench_cpu PRIVATE CUBIST_BENCH_ISPC)
  foreach(target avx2-i32x8 avx2-i32x16 avx512skx-i32x16 avx512skx-i16x32 avx512skx-i8x64)
    string(REPLACE "-" "_" suffix ${target})
    add_custom_command(OUTPUT ${suffix}.o DEPENDS kernels.ispc VERBATIM
      COMMAND ${CUBIST_ISPC} -O2 --pic --wno-perf --target=${target} -DSUFFIX=${suffix}
              ${CMAKE_CURRENT_SOURCE_DIR}/kernels.ispc -o ${suffix}.o)
    target_sources(bench_cpu PRIVATE ${suffix}.o)
  endforeach()
endif()
