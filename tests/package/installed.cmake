# Installs the build, moves the installation, and uses it through find_package and through pkg-config.
include("${CMAKE_CURRENT_LIST_DIR}/user.cmake")

run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${work}/installed")
file(RENAME "${work}/installed" "${work}/moved")
run_user_project("-DCMAKE_PREFIX_PATH=${work}/moved" "-DCMAKE_CXX_FLAGS=${FLAGS}")

set(ENV{PKG_CONFIG_PATH} "${work}/moved/${LIBDIR}/pkgconfig")
set(ENV{LD_LIBRARY_PATH} "${work}/moved/${LIBDIR}")
read_output(package_flags pkg-config --cflags --libs lamina)
separate_arguments(flags UNIX_COMMAND "${FLAGS} ${package_flags}")
run("${COMPILER}" -std=c++20 "${work}/main.cc" -o "${work}/plain" ${flags})
run("${work}/plain")
file(REMOVE_RECURSE "${work}")
