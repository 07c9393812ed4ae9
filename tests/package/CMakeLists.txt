# A user's project. The scripts beside it build it outside the checkout, with README's example as main.cc.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(LAMINA_URL)
  include(FetchContent)
  FetchContent_Declare(lamina GIT_REPOSITORY "${LAMINA_URL}" GIT_TAG "${LAMINA_COMMIT}")
  FetchContent_MakeAvailable(lamina)
  if(TARGET test_support OR TARGET demo OR TARGET lamina_bench OR CMAKE_BUILD_TYPE)
    message(FATAL_ERROR "lamina has added more than its libraries to the project")
  endif()
else()
  find_package(lamina REQUIRED)
endif()

add_executable(user main.cc)
target_link_libraries(user PRIVATE lamina::lamina)
set_target_properties(user PROPERTIES EXPORT_COMPILE_COMMANDS ON)
