set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(lamina_mpi ${sources})
add_library(lamina::mpi ALIAS lamina_mpi)
get_target_property(options lamina_transforms COMPILE_OPTIONS)
target_compile_options(lamina_mpi PRIVATE ${options})
set_target_properties(lamina_mpi PROPERTIES EXPORT_NAME mpi POSITION_INDEPENDENT_CODE ON)
target_link_libraries(lamina_mpi PUBLIC lamina_transforms MPI::MPI_CXX PRIVATE absl::strings)

install(TARGETS lamina_mpi EXPORT lamina-mpi-targets)
