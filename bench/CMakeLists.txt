add_library(cubist_bench STATIC harness/harness.cpp)
target_include_directories(cubist_bench PUBLIC . ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(cubist_bench PUBLIC cubist_internal)

# nvcc 13.0, which builds the peers, takes no host compiler after GCC 15.
find_program(CUBIST_NVCC nvcc)
find_program(CMAKE_CUDA_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12 g++)
set(CUBIST_NVCC_ARCHITECTURE native CACHE STRING "The GPU that the CUDA peers are built for, such as sm_90")

cubist_add_folders(.)
