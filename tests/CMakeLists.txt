find_package(GTest REQUIRED)
include(support/examples.cmake)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(cubist_test_support STATIC ${support_sources})
target_include_directories(cubist_test_support PUBLIC .)
target_link_libraries(cubist_test_support PUBLIC cubist_internal GTest::gtest)
# Tests spend their time in the library and in kernels, and are quicker to compile than to optimise.
target_compile_options(cubist_test_support PUBLIC -O0 -ffp-contract=off)

if(CUBIST_PRECOMPILE_HEADERS)
  target_precompile_headers(cubist_test_support PRIVATE <algorithm> <cmath> <deque> <memory_resource> <span>
    <unordered_map> <fmt/core.h> <gtest/gtest.h> <cubist/queue.hpp>)
endif()

# Each folder is one program, test_<folder>. Its optional setup.cmake adds to ${suite}.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  set(suite test_${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${suite} ${sources})
  target_link_libraries(${suite} PRIVATE cubist_test_support)
  if(CUBIST_PRECOMPILE_HEADERS)
    target_precompile_headers(${suite} REUSE_FROM cubist_test_support)
  endif()
  add_test(NAME ${folder} COMMAND ${suite} --gtest_brief=1)
  include(${folder}/setup.cmake OPTIONAL)
endforeach()

# A library that is built with a sanitizer links only to programs that are.
if(CUBIST_INSTALL AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize)
  add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${PROJECT_BINARY_DIR})
endif()
