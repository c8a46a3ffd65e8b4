add_executable(bench_runtime main.cpp)
target_link_libraries(bench_runtime PRIVATE cubist_bench)
