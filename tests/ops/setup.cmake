# A test includes the examples of docs/library/NAME.md as "NAME_examples.inc".
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/library/*.md)
foreach(page IN LISTS pages)
  cmake_path(GET page STEM family)
  cubist_test_examples(${suite} ${page} ${family}_examples.inc)
endforeach()
# Every element of every case passes through this file.
set_source_files_properties(ops/support.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

if(TARGET cubist_tool)
  add_test(NAME attention_assembles
           COMMAND ${CMAKE_CURRENT_LIST_DIR}/assemble.sh $<TARGET_FILE:cubist_tool> $<TARGET_FILE:${suite}>
                   Attention.OnMatrixUnits/check attention_warpgroups:sm_90a attention_planes:sm_80)
  set_tests_properties(attention_assembles PROPERTIES SKIP_RETURN_CODE 77)
endif()
