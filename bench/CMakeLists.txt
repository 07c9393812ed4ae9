find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
lamina_program(lamina_bench ${sources})
target_link_libraries(lamina_bench PRIVATE benchmark::benchmark)
