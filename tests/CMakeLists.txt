find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
find_package(dlpack REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
pkg_check_modules(gd REQUIRED IMPORTED_TARGET gdlib)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC lamina::lamina GTest::gtest_main)
# The time goes into compiling the tests, not into running them.
target_compile_options(test_support PUBLIC -O0)
lamina_warnings(test_support)
lamina_unit_per_folder(test_support)

# Makes the sources of a folder one program, <name>_test, and one ctest entry, both named for the last part of its path.
# It also links the other arguments.
function(lamina_test_folder path)
  cmake_path(GET path FILENAME folder)
  file(GLOB sources CONFIGURE_DEPENDS ${path}/*.cc)
  lamina_program(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE test_support ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 900)
endfunction()

# First the programs that start threads, which are all that is built for TSan.
lamina_test_folder(tensor hwy::hwy)
lamina_test_folder(functorch)
lamina_test_folder(transforms nlohmann_json::nlohmann_json)
lamina_test_folder(transforms/compiler)
lamina_test_folder(transforms/compiler/codegen GTest::gmock)
lamina_test_folder(stress)
set_tests_properties(tensor functorch transforms compiler codegen stress PROPERTIES LABELS threads)
set_tests_properties(codegen PROPERTIES ENVIRONMENT LAMINA_TEST_CPU=native)
if(LAMINA_SANITIZER STREQUAL thread)
  # OpenBLAS is not instrumented.
  set_tests_properties(
    tensor functorch transforms compiler codegen stress
    PROPERTIES ENVIRONMENT "TSAN_OPTIONS=halt_on_error=1 ignore_noninstrumented_modules=1;GTEST_FILTER=*Thread*:*/*_2:Chunks.*")
  return()
endif()

lamina_test_folder(sweep)
# It takes longest, so it starts first. ASan's search for dead stack frames, which the other tests keep, would double it.
set_tests_properties(sweep PROPERTIES COST 1000 TIMEOUT 1800 ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=0)
lamina_test_folder(tensor/nn)
lamina_test_folder(tensor/science dlpack::dlpack Eigen3::Eigen)
lamina_test_folder(misuse absl::strings)
lamina_test_folder(transforms/scaling Eigen3::Eigen)
lamina_test_folder(transforms/optim)
lamina_test_folder(transforms/privacy)
lamina_test_folder(transforms/attribution)
lamina_test_folder(tensor/exchange dlpack::dlpack Eigen3::Eigen)
lamina_test_folder(allocation)
set_tests_properties(allocation PROPERTIES ENVIRONMENT GTEST_FILTER=-LongTraining.*)

lamina_test_folder(tensor/io nlohmann_json::nlohmann_json ZLIB::ZLIB)
set(LAMINA_FILES_DIR "${PROJECT_SOURCE_DIR}/../shared/files" CACHE PATH "The folder of sample tensor files")
set(LAMINA_RELEASED_DIR "${PROJECT_SOURCE_DIR}/../shared/released" CACHE PATH "The folder of files that releases saved")
set_tests_properties(io PROPERTIES ENVIRONMENT "LAMINA_FILES_DIR=${LAMINA_FILES_DIR};LAMINA_RELEASED_DIR=${LAMINA_RELEASED_DIR}")

lamina_test_folder(transforms/exported nlohmann_json::nlohmann_json)
set(LAMINA_MODELS_DIR "${PROJECT_SOURCE_DIR}/../shared/models" CACHE PATH "The folder of models that PyTorch exported")
set_tests_properties(exported PROPERTIES ENVIRONMENT "LAMINA_MODELS_DIR=${LAMINA_MODELS_DIR}")

lamina_program(unseeded_draw unseeded/draw.cc)
add_test(NAME unseeded COMMAND "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:unseeded_draw>
                               -P "${CMAKE_CURRENT_SOURCE_DIR}/unseeded/check.cmake")

include(conformance/conformance.cmake)

# The rest would take too long under ASan, or tests the build rather than the code.
if(LAMINA_SANITIZER)
  return()
endif()

lamina_test_folder(host)
lamina_test_folder(growth)
lamina_test_folder(large PkgConfig::lamina_zip)
add_test(NAME allocation.long_training COMMAND allocation_test --gtest_brief=1 --gtest_filter=LongTraining.*)
set_tests_properties(large allocation.long_training PROPERTIES LABELS large TIMEOUT 300)

lamina_program(write_exported export_c/write.cc)
add_test(NAME export_c COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/export_c/check.sh" $<TARGET_FILE:write_exported>)

# OpenBLAS hangs if it counts on threads that OpenMP does not grant.
add_test(NAME tensor.thread_limit COMMAND tensor_test --gtest_brief=1 --gtest_filter=Kernels.*_2)
set_tests_properties(tensor.thread_limit PROPERTIES ENVIRONMENT OMP_THREAD_LIMIT=1 TIMEOUT 300)

# NumPy, PyTorch and JAX call into this module. LAMINA_PYTHON, in the environment, names a Python that has them.
add_library(python_bridge MODULE python/bridge.cc)
target_link_libraries(python_bridge PRIVATE lamina::lamina)
lamina_warnings(python_bridge)
add_test(NAME python COMMAND sh -c [[test -n "$LAMINA_PYTHON" || exit 77; exec "$LAMINA_PYTHON" -B "$0" "$1"]]
                             "${CMAKE_CURRENT_SOURCE_DIR}/python/exchange_test.py" $<TARGET_FILE:python_bridge>)
add_test(NAME python.exported COMMAND sh -c [[test -n "$LAMINA_PYTHON" || exit 77; exec "$LAMINA_PYTHON" -B "$0" "$1"]]
                                      "${CMAKE_CURRENT_SOURCE_DIR}/python/exported_test.py" $<TARGET_FILE:exported_test>)
set_tests_properties(python python.exported PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)

if(LAMINA_BUILD_EXAMPLES)
  lamina_test_folder(examples demo_data PkgConfig::gd ZLIB::ZLIB)
  target_include_directories(examples_test PRIVATE "${PROJECT_SOURCE_DIR}/docs/examples")
  target_compile_definitions(examples_test PRIVATE LAMINA_DEMO="$<TARGET_FILE:demo>"
                                                   LAMINA_DP_SGD="$<TARGET_FILE:dp_sgd>"
                                                   LAMINA_PRIVATE_LORA="$<TARGET_FILE:private_lora>"
                                                   LAMINA_BENCHMARK="$<TARGET_FILE:benchmark>")
  add_dependencies(examples_test demo dp_sgd private_lora benchmark)
  set_tests_properties(examples PROPERTIES ENVIRONMENT "LAMINA_MODELS_DIR=${LAMINA_MODELS_DIR}")
endif()

if(LAMINA_BUILD_MPI)
  include(distributed/distributed.cmake)
endif()

add_test(NAME compile_errors
         COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
                 "-DINCLUDES=$<TARGET_PROPERTY:lamina_transforms,INCLUDE_DIRECTORIES>"
                 -P "${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/check.cmake")
add_test(NAME package.installed
         COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}" "-DGENERATOR=${CMAKE_GENERATOR}"
                 "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DFLAGS=${CMAKE_CXX_FLAGS}" "-DLIBDIR=${CMAKE_INSTALL_LIBDIR}"
                 -P "${CMAKE_CURRENT_SOURCE_DIR}/package/installed.cmake")
add_test(NAME package.parent
         COMMAND "${CMAKE_COMMAND}" "-DGENERATOR=${CMAKE_GENERATOR}" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
                 -P "${CMAKE_CURRENT_SOURCE_DIR}/package/parent.cmake")
add_test(NAME package.old_system COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package/old_system.sh")
# This builds the libraries again, with the other compiler, so it runs only with `ctest -C Slow`.
add_test(NAME package.fetched CONFIGURATIONS Slow
         COMMAND "${CMAKE_COMMAND}" "-DGENERATOR=${CMAKE_GENERATOR}" -DCOMPILER=clang++-19
                 -P "${CMAKE_CURRENT_SOURCE_DIR}/package/fetched.cmake")

include(docs/docs.cmake)
