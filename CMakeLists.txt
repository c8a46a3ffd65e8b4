cmake_minimum_required(VERSION 3.22)
project(cubist VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Compute kernels in plain C++, compiled at run time")

option(CUBIST_BUILD_TOOLS "Build the cubist command" ${PROJECT_IS_TOP_LEVEL})
option(CUBIST_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(CUBIST_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CUBIST_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(CUBIST_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Development.cmake)
endif()

find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
find_library(CUBIST_XXHASH xxhash REQUIRED)

file(GLOB_RECURSE cubist_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(cubist ${cubist_sources})
add_library(cubist::cubist ALIAS cubist)
target_compile_features(cubist PUBLIC cxx_std_20)
target_include_directories(cubist PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(cubist PRIVATE fmt::fmt TBB::tbb Threads::Threads ${CUBIST_XXHASH} ${CMAKE_DL_LIBS})
# The evaluator defines float results bit for bit, whatever flags a parent project sets.
target_compile_options(cubist PRIVATE -fno-fast-math -ffp-contract=off)
set_target_properties(cubist PROPERTIES POSITION_INDEPENDENT_CODE ON)

# For our own programs that reach below the public headers.
add_library(cubist_internal INTERFACE)
target_include_directories(cubist_internal INTERFACE src)
target_link_libraries(cubist_internal INTERFACE cubist fmt::fmt)

# Each folder that has a CMakeLists.txt is added.
function(cubist_add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

if(CUBIST_BUILD_TESTS)
  enable_testing()
endif()
if(CUBIST_BUILD_TOOLS)
  cubist_add_folders(tools)
endif()
if(CUBIST_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(CUBIST_BUILD_TESTS)
  add_subdirectory(tests)
endif()
