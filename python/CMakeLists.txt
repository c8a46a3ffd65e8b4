find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(cubist_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(cubist_python PRIVATE cubist)
# A user's module may hold another build of the library, whose symbols must not take the place of these.
target_link_options(cubist_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(cubist_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY cubist)
if(SKBUILD)
  install(TARGETS cubist_python LIBRARY DESTINATION cubist COMPONENT python)
  return()
endif()

# With these, the build folder can go on PYTHONPATH.
foreach(file __init__.py _types.py)
  configure_file(cubist/${file} cubist/${file} COPYONLY)
endforeach()

if(CUBIST_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(CUBIST_BUILD_TESTS)
  if(NOT CUBIST_PYTORCH_PYTHON)
    set(CUBIST_PYTORCH_PYTHON ${Python_EXECUTABLE})
  endif()
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest --ignore python/tests/test_pytorch.py)
  add_test(NAME python.pytorch COMMAND ${CUBIST_PYTORCH_PYTHON} -m pytest python/tests/test_pytorch.py)
  set_tests_properties(python python.pytorch PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};CUBIST_CACHE_SIZE=0")
  # pytest's status when PyTorch is missing, and so no test is left.
  set_tests_properties(python.pytorch PROPERTIES SKIP_RETURN_CODE 5)
endif()
