# A user's project. It takes cubist from a git URL if one is given, and else from where it is installed.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(CUBIST_URL)
  include(FetchContent)
  FetchContent_Declare(cubist GIT_REPOSITORY ${CUBIST_URL} GIT_TAG main)
  FetchContent_MakeAvailable(cubist)
else()
  find_package(cubist 0.2 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE cubist::cubist)
