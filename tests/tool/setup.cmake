target_link_libraries(${suite} PRIVATE cubist_test_sandbox)
if(TARGET cubist_tool)
  add_dependencies(${suite} cubist_tool)
endif()
