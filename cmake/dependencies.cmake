# What the library links. The installed package runs this file too.
find_package(absl REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
# OpenBLAS's own CMake package defines no target.
pkg_check_modules(lamina_blas REQUIRED IMPORTED_TARGET openblas lapacke)
# libzip's own CMake package fails unless its command-line tools are installed too.
pkg_check_modules(lamina_zip REQUIRED IMPORTED_TARGET libzip)
