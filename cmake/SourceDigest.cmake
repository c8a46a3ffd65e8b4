# Defines `cubist::detail::source_digest()`, a hash of the library's sources, which keeps the disk cache from serving
# code that another build of the compiler made. It is one generated file, so an edit rebuilds nothing more.
set(cubist_root ${CMAKE_CURRENT_LIST_DIR}/..)
set(cubist_patterns ${cubist_root}/src/*pp ${cubist_root}/src/*.def ${cubist_root}/include/*pp
                    ${cubist_root}/include/*.def)

if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE files ${cubist_patterns})
  foreach(file IN LISTS files)
    file(SHA1 ${file} hash)
    string(APPEND hashes ${hash})
  endforeach()
  string(SHA1 digest "${hashes}")
  file(WRITE ${OUTPUT} "namespace cubist::detail {\nconst char* source_digest() { return \"${digest}\"; }\n}\n")
  return()
endif()

file(GLOB_RECURSE cubist_digested CONFIGURE_DEPENDS ${cubist_patterns})
set(cubist_digest ${PROJECT_BINARY_DIR}/source_digest.cpp)
add_custom_command(
  OUTPUT ${cubist_digest}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${cubist_digest} -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS ${cubist_digested} ${CMAKE_CURRENT_LIST_FILE}
  VERBATIM)
target_sources(cubist PRIVATE ${cubist_digest})
