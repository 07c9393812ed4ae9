find_package(ZLIB REQUIRED)
pkg_check_modules(gd REQUIRED IMPORTED_TARGET gdlib)

add_library(demo_data STATIC demo/contact_sheet.cc demo/dataset.cc)
target_link_libraries(demo_data PUBLIC lamina::lamina PRIVATE absl::strings PkgConfig::gd ZLIB::ZLIB)
lamina_warnings(demo_data)
lamina_program(demo demo/demo.cc)
target_link_libraries(demo PRIVATE demo_data absl::flags absl::flags_parse absl::str_format)

# Each of the other examples is one file that checks its own result.
file(GLOB examples CONFIGURE_DEPENDS *.cc)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  lamina_program(${name} ${source})
  if(LAMINA_BUILD_TESTS)
    add_test(NAME example.${name} COMMAND ${name})
  endif()
endforeach()
