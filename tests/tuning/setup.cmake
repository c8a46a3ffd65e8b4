target_link_libraries(${suite} PRIVATE cubist_test_sandbox nlohmann_json::nlohmann_json)

add_test(NAME tuning_hidden_buffer
         COMMAND ${CMAKE_CXX_COMPILER} -std=c++23 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                 ${CMAKE_CURRENT_LIST_DIR}/mistakes/hidden_buffer.cpp)
set_tests_properties(tuning_hidden_buffer PROPERTIES PASS_REGULAR_EXPRESSION "a tuner must find each buffer")
