# On its own, the program tests NCCL with one member. Under mpirun, the same tests run on the ranks.
cubist_test_examples(${suite} docs/groups.md guide.inc)
if(TARGET cubist::mpi)
  target_link_libraries(${suite} PRIVATE cubist::mpi)
  target_compile_definitions(${suite} PRIVATE CUBIST_TEST_MPI)
  foreach(ranks 1 3)
    cubist_add_mpi_test(collectives/${ranks} ${ranks} env CUBIST_TEST_RANKS=1 $<TARGET_FILE:${suite}> --gtest_brief=1)
  endforeach()
endif()
