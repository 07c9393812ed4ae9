# Checks that the program RUNNER fails when it should, on the files in samples/.

function(expect arguments expected_status)
  execute_process(COMMAND "${RUNNER}" ${arguments} WORKING_DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/samples"
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  foreach(pattern IN LISTS ARGN)
    if(NOT status EQUAL expected_status OR NOT output MATCHES "${pattern}")
      message(SEND_ERROR "${arguments}: expected status ${expected_status} and '${pattern}', got ${status}:\n${output}")
    endif()
  endforeach()
endfunction()

expect(right.jsonl 0 "^3 passed, 0 failed\n$")
expect(wrong.jsonl 1 "\n0 passed, 11 failed\n$"
       "FAIL value: out.0. has 4 at element 1, not 4.001"
       "FAIL dtype: out.0. is <float64"
       "FAIL shape: out.0. is <float64 .2.>"
       "FAIL nan: out.0. has -?nan"
       "FAIL integer: out.0. has -9007199254740993"
       "FAIL vjp: out and vjp.1. has 12 at element 1, not 13"
       "FAIL jvp: out and jvp.1. has 4 at element 0, not 5"
       "FAIL refusal: the call was not refused"
       "FAIL operation: schema: no operation is named 'sqaure'"
       "FAIL option: no schema suits the call"
       "FAIL wrong.jsonl:11: malformed case")
expect("right.jsonl;absent.jsonl" 1 "cannot read absent.jsonl\n3 passed, 1 failed\n$")
expect("--group;elementwise;right.jsonl" 0 "^2 passed, 0 failed\n$")
expect("--group;contraction;wrong.jsonl" 1 "FAIL operation:" "\n0 passed, 3 failed\n$")
expect("--group;nothing;right.jsonl" 1 "has no group named nothing")
expect("" 2 "usage")
