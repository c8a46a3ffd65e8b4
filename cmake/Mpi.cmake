# cubist::mpi, the one part of the library that links MPI.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(NOT MPI_FOUND)
  return()
endif()

add_library(cubist_mpi src/collectives/mpi.cpp)
add_library(cubist::mpi ALIAS cubist_mpi)
target_link_libraries(cubist_mpi PUBLIC cubist MPI::MPI_CXX PRIVATE $<BUILD_INTERFACE:cubist_internal>)
set_target_properties(cubist_mpi PROPERTIES EXPORT_NAME mpi POSITION_INDEPENDENT_CODE ON)

# Runs a command on more ranks than there may be cores, even as root, and over shared memory alone.
function(cubist_add_mpi_test name ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  set(environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
                  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1 OMPI_MCA_btl=^tcp,openib,ofi,uct
                  OMPI_MCA_plm_rsh_agent=false CUBIST_CACHE_SIZE=0)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endfunction()
