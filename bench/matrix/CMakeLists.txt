add_executable(bench_matrix main.cpp ../matmul/peers.cpp ../cuda/gpu.cpp)
target_link_libraries(bench_matrix PRIVATE cubist_bench)
