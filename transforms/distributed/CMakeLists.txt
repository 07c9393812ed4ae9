set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(lamina_mpi ${sources})
add_library(lamina::mpi ALIAS lamina_mpi)
lamina_library_settings(lamina_mpi)
set_target_properties(lamina_mpi PROPERTIES EXPORT_NAME mpi)
target_link_libraries(lamina_mpi PUBLIC lamina_transforms MPI::MPI_CXX PRIVATE absl::strings)
