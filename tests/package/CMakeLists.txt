# A user's project, which check.cmake builds against the installed package.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

find_package(lamina REQUIRED)
add_executable(user ../../docs/examples/per_sample_gradients.cc)
target_link_libraries(user PRIVATE lamina::lamina)
