# The tuning and tool tests use the sandbox too.
add_library(cubist_test_sandbox STATIC store/sandbox/sandbox.cpp)
target_link_libraries(cubist_test_sandbox PUBLIC cubist_test_support)
target_link_libraries(${suite} PRIVATE cubist_test_sandbox)
target_compile_definitions(${suite} PRIVATE CUBIST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_test(NAME store_source_digest
         COMMAND ${CMAKE_COMMAND} -DSCRIPT=${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake
                 -DTREE=${CMAKE_CURRENT_BINARY_DIR}/digested -P ${CMAKE_CURRENT_LIST_DIR}/source_digest.cmake)
