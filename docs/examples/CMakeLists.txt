find_package(ZLIB REQUIRED)
pkg_check_modules(gd REQUIRED IMPORTED_TARGET gdlib)

add_library(demo_data STATIC demo/contact_sheet.cc demo/dataset.cc)
target_link_libraries(demo_data PUBLIC lamina::lamina PRIVATE absl::strings PkgConfig::gd ZLIB::ZLIB)
lamina_warnings(demo_data)
lamina_program(demo demo/demo.cc)
target_link_libraries(demo PRIVATE demo_data absl::flags absl::flags_parse absl::str_format)

lamina_program(dp_sgd dp_sgd/dp_sgd.cc)
target_include_directories(dp_sgd PRIVATE .)
target_link_libraries(dp_sgd PRIVATE demo_data absl::flags absl::flags_parse absl::str_format)
if(LAMINA_BUILD_MPI)
  target_link_libraries(dp_sgd PRIVATE lamina::mpi)
  target_compile_definitions(dp_sgd PRIVATE DP_SGD_WITH_MPI)
endif()

lamina_program(private_lora private_lora/private_lora.cc)
target_link_libraries(private_lora PRIVATE absl::flags absl::flags_parse absl::str_format)

find_package(benchmark REQUIRED)
lamina_program(benchmark benchmark/benchmark.cc benchmark/chart.cc)
target_link_libraries(benchmark PRIVATE benchmark::benchmark absl::flags absl::flags_parse absl::str_format)

# Each of the other examples is one file that checks its own result.
file(GLOB examples CONFIGURE_DEPENDS *.cc)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  lamina_program(${name} ${source})
  target_compile_definitions(${name} PRIVATE LAMINA_EXAMPLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  if(LAMINA_BUILD_TESTS)
    add_test(NAME example.${name} COMMAND ${name})
  endif()
endforeach()
