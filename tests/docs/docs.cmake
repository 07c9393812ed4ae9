# The manual's code runs and gives the values that it states, its links resolve, and its operation reference is current.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/CHANGELOG.md"
     "${PROJECT_SOURCE_DIR}/docs/*.md" "${PROJECT_SOURCE_DIR}/docs/*/*.md")

add_custom_command(OUTPUT docs_code.cc DEPENDS ${pages} docs/extract.cmake VERBATIM
                   COMMAND "${CMAKE_COMMAND}" "-DPAGES=${pages}" -DOUTPUT=docs_code.cc
                           -P "${CMAKE_CURRENT_LIST_DIR}/extract.cmake")
lamina_program(docs_code docs_code.cc)
find_package(benchmark REQUIRED)
target_link_libraries(docs_code PRIVATE benchmark::benchmark)
target_compile_options(docs_code PRIVATE -O0 -Wno-unused)
# Some blocks save files, so they run in a temporary folder.
add_test(NAME docs.code COMMAND sh -c [[folder=$(mktemp -d) && trap 'rm -r "$folder"' EXIT && cd "$folder" && "$0"]]
                                $<TARGET_FILE:docs_code>)

add_test(NAME docs.links COMMAND "${CMAKE_COMMAND}" "-DPAGES=${pages}" -P "${CMAKE_CURRENT_LIST_DIR}/links.cmake")

lamina_program(operation_reference docs/operation_reference.cc)
target_compile_options(operation_reference PRIVATE -O0)
target_link_libraries(operation_reference PRIVATE absl::strings)
add_test(NAME docs.operations COMMAND operation_reference "${PROJECT_SOURCE_DIR}")
add_custom_target(write_operation_reference COMMAND operation_reference "${PROJECT_SOURCE_DIR}" --write VERBATIM)
