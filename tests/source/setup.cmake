# The kernels come from the fuzzer and from the op table's probes. This is a program of its own because hiprtc crashes in
# a process in which some builds of Mesa have run.
foreach(other test_fuzz test_conformance)
  target_sources(${suite} PRIVATE $<FILTER:$<TARGET_OBJECTS:${other}>,EXCLUDE,_test\\.cpp>)
endforeach()
target_link_libraries(${suite} PRIVATE cubist_test_sandbox ${CMAKE_DL_LIBS})

find_program(CUBIST_CLANG clang++-22)
target_compile_definitions(${suite} PRIVATE CUBIST_CLANG="${CUBIST_CLANG}"
  CUBIST_HOST_HEADERS="${CMAKE_CURRENT_LIST_DIR}/host")

# With this folder on LD_LIBRARY_PATH, the `hip` device runs on an NVIDIA GPU.
set(folder_of_stand_in ${PROJECT_BINARY_DIR}/hip_on_nvidia)
add_library(hip_on_nvidia MODULE EXCLUDE_FROM_ALL source/nvidia/stand_in.cpp)
target_link_libraries(hip_on_nvidia PRIVATE cubist_internal)
target_link_options(hip_on_nvidia PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(hip_on_nvidia PROPERTIES
  OUTPUT_NAME amdhip64 SUFFIX .so.7 LIBRARY_OUTPUT_DIRECTORY ${folder_of_stand_in})
add_custom_command(TARGET hip_on_nvidia POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libamdhip64.so.7 ${folder_of_stand_in}/libhiprtc.so.7)
