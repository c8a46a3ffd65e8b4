# OpenBLAS and cuBLAS are loaded at run time, where they are present.
add_executable(bench_matmul main.cpp peers.cpp ../cuda/gpu.cpp)
target_link_libraries(bench_matmul PRIVATE cubist_bench)
