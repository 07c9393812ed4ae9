include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lamina)
write_basic_package_version_file(lamina-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT lamina-targets NAMESPACE lamina:: DESTINATION ${package_dir})
install(FILES cmake/lamina-config.cmake cmake/dependencies.cmake "${PROJECT_BINARY_DIR}/lamina-config-version.cmake"
        DESTINATION ${package_dir})
install(FILES transforms/lamina.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lamina)
