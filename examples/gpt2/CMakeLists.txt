find_package(CLI11 REQUIRED)
find_library(CUBIST_PCRE2 pcre2-8 REQUIRED)

add_library(cubist_gpt2 STATIC files.cpp model.cpp tokenizer.cpp)
target_include_directories(cubist_gpt2 INTERFACE ..)
target_link_libraries(cubist_gpt2 PUBLIC cubist::cubist nlohmann_json::nlohmann_json PRIVATE ${CUBIST_PCRE2})

add_executable(gpt2 main.cpp)
target_link_libraries(gpt2 PRIVATE cubist_gpt2 CLI11::CLI11)
# The host only reads files and records one graph, which is not worth the time to optimise.
target_compile_options(gpt2 PRIVATE -O0)
target_compile_options(cubist_gpt2 PRIVATE -O1)
