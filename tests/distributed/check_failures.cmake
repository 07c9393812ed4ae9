# Runs PROGRAM, which is failing_job.cc, under LAUNCHER for each way that a rank can fail.
separate_arguments(LAUNCHER)

function(expect way expected_status expected_text)
  execute_process(COMMAND ${LAUNCHER} "${PROGRAM}" ${way} TIMEOUT 25
                  RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(NOT status STREQUAL expected_status OR NOT log MATCHES "${expected_text}")
    message(SEND_ERROR "${way}: expected status ${expected_status} and '${expected_text}', but got ${status}:\n${log}")
  endif()
endfunction()

expect(throw 1 "rank 1: the disk is full")
expect(status 7 "rank 1: ends the job with status 7")
expect(return 1 "rank 0 has a call of mpi::all_reduce, but rank 1 has reached the end of mpi::run")
expect(own_mpi 0 "MPI was left running")
