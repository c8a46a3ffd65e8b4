set(lang_dir ${CMAKE_CURRENT_LIST_DIR})

# The language leans on the order in which a compiler evaluates operands, and on how it reports mistakes, so each host
# compiler that is installed gets its own copy of the probe and its own check of the compile-time errors.
set(host_compilers "")
set(seen "")
foreach(name IN ITEMS g++ g++-12 clang++-22 ${CMAKE_CXX_COMPILER})
  unset(compiler)
  find_program(compiler ${name} NO_CACHE)
  if(compiler)
    file(REAL_PATH ${compiler} real)
    if(NOT real IN_LIST seen)
      list(APPEND seen ${real})
      list(APPEND host_compilers ${compiler})
    endif()
  endif()
endforeach()

foreach(compiler IN LISTS host_compilers)
  string(MAKE_C_IDENTIFIER ${compiler} id)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/probe${id}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${compiler} -std=c++23 -O1 -fPIC -Wall -Wextra -Wno-missing-field-initializers
            $<$<BOOL:${CUBIST_WERROR}>:-Werror> -I${PROJECT_SOURCE_DIR}/include -MD -MF ${object}.d
            -c ${lang_dir}/compilers/probe.cpp -o ${object}
    DEPFILE ${object}.d
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${suite} PRIVATE ${object})
  add_test(NAME lang_mistakes${id}
           COMMAND ${CMAKE_COMMAND} -DCOMPILER=${compiler} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
                   -DSOURCE=${lang_dir}/compilers/mistakes.cpp -P ${lang_dir}/compilers/check_mistakes.cmake)
endforeach()

# Each ```cpp block of the guide, in order, with its line numbers. guide_test.cpp includes and runs them.
set(guide ${PROJECT_SOURCE_DIR}/docs/language.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
file(READ ${guide} rest)
set(examples "")
set(line 1)
string(FIND "${rest}" "```cpp\n" start)
while(NOT start EQUAL -1)
  math(EXPR start "${start} + 7")
  string(SUBSTRING "${rest}" 0 ${start} before)
  string(SUBSTRING "${rest}" ${start} -1 rest)
  string(REGEX REPLACE "[^\n]" "" line_ends "${before}")
  string(LENGTH "${line_ends}" count)
  math(EXPR line "${line} + ${count}")
  string(FIND "${rest}" "```" length)
  string(SUBSTRING "${rest}" 0 ${length} example)
  string(APPEND examples "#line ${line} \"${guide}\"\n${example}")
  string(FIND "${rest}" "```cpp\n" start)
endwhile()
set(generated ${CMAKE_CURRENT_BINARY_DIR}/lang)
file(WRITE ${generated}/guide.new "${examples}")
file(COPY_FILE ${generated}/guide.new ${generated}/guide.inc ONLY_IF_DIFFERENT)
target_include_directories(${suite} PRIVATE ${generated})
