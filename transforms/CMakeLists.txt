find_package(Eigen3 3.4 REQUIRED NO_MODULE)

lamina_library(transforms)
target_link_libraries(lamina_transforms PUBLIC lamina_functorch PRIVATE absl::strings ${CMAKE_DL_LIBS}
                                        $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::lamina_sodium
                                        $<BUILD_INTERFACE:Eigen3::Eigen>)
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/lamina.h" "${CMAKE_CURRENT_BINARY_DIR}/include/lamina/lamina.h" SYMBOLIC)

# This layer brings the others with it, so it is the one that users link.
set_target_properties(lamina_transforms PROPERTIES EXPORT_NAME lamina)
add_library(lamina::lamina ALIAS lamina_transforms)

if(LAMINA_BUILD_MPI)
  add_subdirectory(distributed)
endif()
