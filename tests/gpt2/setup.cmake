if(NOT TARGET cubist_gpt2)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/gpt2 gpt2)
endif()
target_link_libraries(${suite} PRIVATE cubist_gpt2 cubist_test_sandbox)
