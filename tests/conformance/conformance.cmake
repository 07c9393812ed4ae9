# Included rather than added as a subdirectory, whose build folder would take the program's name.
find_package(nlohmann_json REQUIRED)
file(GLOB runner_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.cc")
lamina_program(conformance ${runner_sources})
target_include_directories(conformance PRIVATE .)
target_compile_options(conformance PRIVATE -O0)
target_link_libraries(conformance PRIVATE nlohmann_json::nlohmann_json absl::strings absl::str_format)

add_test(NAME conformance.runner COMMAND "${CMAKE_COMMAND}" -DRUNNER=$<TARGET_FILE:conformance>
                                         -P "${CMAKE_CURRENT_LIST_DIR}/check.cmake")

set(LAMINA_CONFORMANCE_DIR "${PROJECT_SOURCE_DIR}/../shared/conformance" CACHE PATH "The folder of the corpus")

# Each entry runs a group's own file, and its operations' cases in the two mixed files.
foreach(group elementwise reduction shape indexing contraction linalg nn)
  add_test(NAME conformance.${group}
           COMMAND sh -c [[test -d "$0" || exit 77; cd "$0" && exec "$@"]] "${LAMINA_CONFORMANCE_DIR}"
                   $<TARGET_FILE:conformance> --group ${group} ${group}.jsonl edge.jsonl errors.jsonl)
  set_tests_properties(conformance.${group} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

foreach(group complex fft special)
  add_test(NAME conformance.${group} COMMAND sh -c [[test -d "$0" || exit 77; cd "$0" && exec "$@"]] "${LAMINA_CONFORMANCE_DIR}"
                                             $<TARGET_FILE:conformance> ${group}.jsonl)
  set_tests_properties(conformance.${group} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
