# Settings for building cubist itself. A project that includes cubist gets none of them.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${CUBIST_WERROR}>:-Werror>)

# clang takes the standard library of the newest GCC under /usr, which need not be the g++ in use.
execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET libgcc PARENT_PATH gcc_folder)
set(clang_standard_library --gcc-install-dir=${gcc_folder})
add_compile_options($<$<CXX_COMPILER_ID:Clang>:${clang_standard_library}>)
add_link_options($<$<CXX_COMPILER_ID:Clang>:${clang_standard_library}>)

find_program(CUBIST_CCACHE ccache)
if(CUBIST_CCACHE)
  # Without these two settings, ccache passes over every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CUBIST_CCACHE})
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fpch-preprocess>
                      "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold CUBIST_HAVE_MOLD)
if(CUBIST_HAVE_MOLD)
  set(CMAKE_LINKER_TYPE MOLD)
endif()
