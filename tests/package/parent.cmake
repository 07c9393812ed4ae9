# Adds the checkout to a project that has its own Abseil and no build type. fetched.cmake builds such a project too.
include("${CMAKE_CURRENT_LIST_DIR}/user.cmake")

configure_user_project(-DWAY=subdirectory "-DLAMINA_CHECKOUT=${checkout}" -DOWN_ABSEIL=ON)
file(STRINGS "${work}/build/compile_commands.json" kernels REGEX "command.*tile_kernels")
if(NOT kernels MATCHES " -O2 " OR NOT kernels MATCHES USERS_OWN_ABSEIL)
  message(FATAL_ERROR "The kernels should be optimised, and use the project's Abseil: ${kernels}")
endif()
file(REMOVE_RECURSE "${work}")
