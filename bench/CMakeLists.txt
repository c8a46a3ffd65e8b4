add_library(cubist_bench STATIC harness/harness.cpp)
target_include_directories(cubist_bench PUBLIC . ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(cubist_bench PUBLIC cubist_internal)

cubist_add_folders(.)
