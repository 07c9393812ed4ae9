lamina_library(tensor)
target_link_libraries(lamina_tensor
  PUBLIC absl::function_ref absl::status absl::statusor
  PRIVATE absl::strings hwy::hwy Threads::Threads ${CMAKE_DL_LIBS} OpenMP::OpenMP_CXX PkgConfig::lamina_blas PkgConfig::lamina_zip
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:dlpack::dlpack>)

# Kernels are built for AVX-512, AVX2, NEON and plain C++. Other x86 targets would add build time and little else, and
# the register tiles need vectors of a fixed size.
target_compile_definitions(lamina_tensor PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_AVX3_DL|HWY_SSE4|HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

# Highway includes each of these once for every target.
file(GLOB simd_sources CONFIGURE_DEPENDS cpu/simd/*.cc)
set_source_files_properties(${simd_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
