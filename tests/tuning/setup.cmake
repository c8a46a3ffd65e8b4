target_link_libraries(${suite} PRIVATE cubist_test_sandbox nlohmann_json::nlohmann_json)
