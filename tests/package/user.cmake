# What the checks of packaging share. They work in a fresh folder outside the checkout, which is kept if they fail.
function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(read_output variable)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

read_output(work mktemp -d)
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}/../.." checkout)
file(COPY "${CMAKE_CURRENT_LIST_DIR}/CMakeLists.txt" DESTINATION "${work}")
file(READ "${checkout}/README.md" readme)
string(REGEX MATCH "```cpp\n([^`]*)```" example "${readme}")
# It also gets a jitted function, which lasts until the program ends.
file(WRITE "${work}/main.cc" "${CMAKE_MATCH_1}" [[
const auto jitted = jit([](const Tensor& x) { return sum(x * x); }, ones({3}));
const bool is_checked = (check(eq(jitted(ones({3})), 3), "jit is wrong"), true);
]])

# Configures the user's project afresh with these arguments.
function(configure_user_project)
  file(REMOVE_RECURSE "${work}/build")
  run("${CMAKE_COMMAND}" -S "${work}" -B "${work}/build" -G "${GENERATOR}" "-DCMAKE_CXX_COMPILER=${COMPILER}" ${ARGN})
endfunction()

# The same, and then builds and runs it.
function(run_user_project)
  configure_user_project(${ARGN})
  file(READ "${work}/build/compile_commands.json" commands)
  if(commands MATCHES " (-Wall|-fwrapv|-fopenmp|-fno-math-errno|-DHWY_DISABLED)")
    message(FATAL_ERROR "lamina's flag ${CMAKE_MATCH_1} has reached the user's program")
  endif()
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  run("${CMAKE_COMMAND}" --build "${work}/build" --parallel ${cores})
  run("${work}/build/user")
endfunction()
