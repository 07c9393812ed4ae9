include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lamina)
foreach(name tensor autograd functorch transforms)
  install(TARGETS lamina_${name} EXPORT lamina-targets)
  install(DIRECTORY ${name} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lamina FILES_MATCHING PATTERN *.h)
endforeach()
install(FILES transforms/lamina.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lamina)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

write_basic_package_version_file(lamina-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT lamina-targets NAMESPACE lamina:: DESTINATION ${package_dir})
install(FILES cmake/lamina-config.cmake cmake/dependencies.cmake "${PROJECT_BINARY_DIR}/lamina-config-version.cmake"
        DESTINATION ${package_dir})

# Installs <name>.pc. Its paths are relative to itself, so that the prefix can be moved.
function(lamina_pkg_config name requires libraries flags)
  set(own_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
  file(RELATIVE_PATH include_dir "${own_dir}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  list(JOIN libraries " " libraries)
  configure_file(cmake/lamina.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(requires absl_function_ref absl_status absl_statusor)
set(libraries -llamina_transforms -llamina_functorch -llamina_autograd -llamina_tensor)
if(NOT BUILD_SHARED_LIBS)
  list(APPEND requires absl_strings libhwy openblas lapacke libzip)
  list(APPEND libraries ${OpenMP_CXX_LIBRARIES})
endif()
list(JOIN requires " " requires)
lamina_pkg_config(lamina "${requires}" "${libraries}" "")

if(TARGET lamina_mpi)
  install(TARGETS lamina_mpi EXPORT lamina-mpi-targets)
  install(EXPORT lamina-mpi-targets NAMESPACE lamina:: DESTINATION ${package_dir})
  lamina_pkg_config(lamina-mpi "lamina ompi-c" -llamina_mpi -DOMPI_SKIP_MPICXX)
endif()
