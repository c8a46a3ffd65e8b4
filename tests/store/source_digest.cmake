# Hashes a small source tree in TREE with the script SCRIPT, and expects each kind of edit to change the hash.
file(REMOVE_RECURSE ${TREE})
file(COPY ${SCRIPT} DESTINATION ${TREE}/cmake)

function(digest result)
  execute_process(COMMAND ${CMAKE_COMMAND} -DOUTPUT=${TREE}/digest.cpp -P ${TREE}/cmake/SourceDigest.cmake
                  COMMAND_ERROR_IS_FATAL ANY)
  file(READ ${TREE}/digest.cpp text)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

foreach(source IN ITEMS src/passes/simplify/float.cpp src/ir/module.hpp include/cubist/ir/ops.def include/cubist/grid.hpp)
  file(WRITE ${TREE}/${source} "1")
  digest(before)
  file(WRITE ${TREE}/${source} "2")
  digest(edited)
  file(WRITE ${TREE}/${source} "1")
  digest(restored)
  if(edited STREQUAL before OR NOT restored STREQUAL before)
    message(FATAL_ERROR "the digest does not follow the contents of ${source}")
  endif()
endforeach()
