find_library(CUBIST_MPFR mpfr REQUIRED)
target_link_libraries(${suite} PRIVATE ${CUBIST_MPFR})

add_executable(math_sweep math/sweep/main.cpp)
target_include_directories(math_sweep PRIVATE .)
target_link_libraries(math_sweep PRIVATE cubist_internal)
target_compile_options(math_sweep PRIVATE -O0)
# One input in 4093. docs/math.md has the full sweep.
add_test(NAME math_sweep COMMAND math_sweep 4093)
