add_executable(op_reference main.cpp)
target_link_libraries(op_reference PRIVATE cubist_internal)

if(CUBIST_BUILD_TESTS)
  # When this fails, run `op_reference > docs/ops.md`.
  add_test(NAME op_reference_is_current
           COMMAND sh -c "\"$0\" | diff \"$1\" -" $<TARGET_FILE:op_reference> ${PROJECT_SOURCE_DIR}/docs/ops.md)
endif()
