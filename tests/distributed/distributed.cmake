# The ranks use shared memory and loopback alone.
set(mpi_environment
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
    OMPI_MCA_btl_tcp_if_include=lo PMIX_MCA_ptl_tcp_if_include=lo HWLOC_COMPONENTS=-gl
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "LAMINA_MODELS_DIR=${LAMINA_MODELS_DIR}")
set(mpirun "${MPIEXEC_EXECUTABLE}" --oversubscribe --bind-to none -x OMP_NUM_THREADS=1 -n)

# Adds the test distributed.<name>. Two mpiruns that start at once race to make their shared session folder.
function(lamina_mpi_test name)
  add_test(NAME distributed.${name} COMMAND ${ARGN})
  set_tests_properties(distributed.${name} PROPERTIES ENVIRONMENT "${mpi_environment}" RESOURCE_LOCK mpirun TIMEOUT 120)
endfunction()

lamina_program(distributed_test distributed/collectives_test.cc distributed/data_parallel_test.cc
               distributed/disagreement_test.cc distributed/exported_test.cc distributed/main.cc)
target_link_libraries(distributed_test PRIVATE test_support lamina::mpi)
lamina_program(failing_job distributed/failing_job.cc)
target_link_libraries(failing_job PRIVATE lamina::mpi)

lamina_mpi_test(alone distributed_test --gtest_brief=1)
foreach(ranks 2 4)
  lamina_mpi_test(${ranks}_ranks ${mpirun} ${ranks} $<TARGET_FILE:distributed_test> --gtest_brief=1)
  list(JOIN mpirun " " launcher)
  lamina_mpi_test(failures_on_${ranks}_ranks "${CMAKE_COMMAND}" "-DLAUNCHER=${launcher} ${ranks}"
                  -DPROGRAM=$<TARGET_FILE:failing_job> -P "${CMAKE_CURRENT_LIST_DIR}/check_failures.cmake")
  if(LAMINA_BUILD_EXAMPLES)
    lamina_mpi_test(dp_sgd_on_${ranks}_ranks "${CMAKE_COMMAND}" -E env "LAMINA_MPIRUN=${launcher} ${ranks}"
                    $<TARGET_FILE:examples_test> --gtest_brief=1 --gtest_filter=DpSgdOnRanks.*)
  endif()
endforeach()
