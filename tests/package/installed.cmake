# Installs the build, moves the installation, and uses it through find_package and through pkg-config.
include("${CMAKE_CURRENT_LIST_DIR}/user.cmake")

run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${work}/installed")
file(RENAME "${work}/installed" "${work}/moved")
run_user_project("-DCMAKE_PREFIX_PATH=${work}/moved" "-DCMAKE_CXX_FLAGS=${FLAGS}")
configure_user_project("-DCMAKE_PREFIX_PATH=${work}/moved" -DOWN_ABSEIL=ON)
foreach(missing absl hwy PkgConfig)
  configure_user_project("-DCMAKE_PREFIX_PATH=${work}/moved" -DWAY=absent -DCMAKE_DISABLE_FIND_PACKAGE_${missing}=ON)
endforeach()

set(ENV{PKG_CONFIG_PATH} "${work}/moved/${LIBDIR}/pkgconfig")
set(ENV{LD_LIBRARY_PATH} "${work}/moved/${LIBDIR}")
read_output(package_flags pkg-config --cflags --libs lamina)
separate_arguments(flags UNIX_COMMAND "${FLAGS} ${package_flags}")
run("${COMPILER}" -std=c++20 "${work}/main.cc" -o "${work}/plain" ${flags})
run("${work}/plain")
run_user_project(-DWAY=pkg-config "-DCMAKE_CXX_FLAGS=${FLAGS}")
file(REMOVE_RECURSE "${work}")
