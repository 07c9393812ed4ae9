# Turns on the project's warnings for a target.
function(lamina_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${LAMINA_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# Compiles each folder of a target's sources as one unit, which takes less than half the time since most of it goes into
# headers. So file-local names must differ within a folder.
function(lamina_unit_per_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # g++ takes a source that a unit includes for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# Sets what all of lamina's libraries share.
function(lamina_library_settings target)
  # Users' templates call internal functions, so binaries are compatible only within a minor version.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET default
                                             VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                             INSTALL_RPATH "$ORIGIN")
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Integer tensors wrap around, as in PyTorch. The other flags let loops vectorise, and change no result.
  target_compile_options(${target} PRIVATE -fwrapv -fno-math-errno -fno-trapping-math
                                           -fno-semantic-interposition)
  # A parent project without a build type must not get unoptimised kernels.
  target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O2>)
  # clang would warn of each `omp simd` loop that it leaves scalar.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
  lamina_warnings(${target})
  lamina_unit_per_folder(${target})
endfunction()

# Makes the current folder the library lamina_<name>, from all its sources but MPI's. Headers are included as
# <lamina/name/...> through a link of the library's own, so a library sees only the headers of those that it links.
function(lamina_library name)
  set(target lamina_${name})
  set(include_dir "${CMAKE_CURRENT_BINARY_DIR}/include")
  file(MAKE_DIRECTORY "${include_dir}/lamina")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${include_dir}/lamina/${name}" SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/transforms/distributed/[^/]*$")
  add_library(${target} ${sources})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${include_dir}>"
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  lamina_library_settings(${target})
endfunction()

# Adds a program of the project's own.
function(lamina_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE lamina::lamina)
  lamina_warnings(${target})
  lamina_unit_per_folder(${target})
endfunction()
