# The expansions are tested with the probes of the conformance suite.
file(GLOB probe_sources CONFIGURE_DEPENDS conformance/*.cpp)
list(FILTER probe_sources EXCLUDE REGEX "_test\\.cpp$")
target_sources(${suite} PRIVATE ${probe_sources})
target_compile_definitions(${suite} PRIVATE CUBIST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
