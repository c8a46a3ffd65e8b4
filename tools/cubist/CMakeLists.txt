find_package(CLI11 REQUIRED)

add_executable(cubist_tool main.cpp commands.cpp cache.cpp)
target_link_libraries(cubist_tool PRIVATE cubist_internal CLI11::CLI11)
set_target_properties(cubist_tool PROPERTIES OUTPUT_NAME cubist)
# Parsing arguments takes no time to run, and long to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
