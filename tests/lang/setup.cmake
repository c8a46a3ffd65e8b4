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

cubist_test_examples(${suite} docs/language.md guide.inc)
