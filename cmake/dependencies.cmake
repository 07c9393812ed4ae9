# What the library links. The installed package runs this file too. `lamina_mode` is REQUIRED, QUIET or empty, and
# `lamina_missing` lists what was not found.
set(lamina_missing "")

# A parent project may bring its own copy of a library, which is then the one to use.
macro(lamina_find target package)
  if(NOT TARGET ${target})
    find_package(${package} ${lamina_mode} ${ARGN})
  endif()
  if(NOT TARGET ${target})
    list(APPEND lamina_missing ${package})
  endif()
endmacro()

macro(lamina_find_by_pkg_config name)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} ${lamina_mode} IMPORTED_TARGET ${ARGN})
  endif()
  if(NOT TARGET PkgConfig::${name})
    list(APPEND lamina_missing ${ARGN})
  endif()
endmacro()

lamina_find(absl::statusor absl)
lamina_find(hwy::hwy hwy)
lamina_find(Threads::Threads Threads)
# Only to keep OpenBLAS from starting threads of its own.
lamina_find(OpenMP::OpenMP_CXX OpenMP COMPONENTS CXX)
find_package(PkgConfig ${lamina_mode})
# OpenBLAS's own CMake package defines no target.
lamina_find_by_pkg_config(lamina_blas openblas lapacke)
# libzip's own CMake package fails unless its command-line tools are installed too.
lamina_find_by_pkg_config(lamina_zip libzip)
lamina_find_by_pkg_config(lamina_sodium libsodium)
