# Fetches the last commit into a user's project. It makes shared libraries, since the main build makes static ones.
# They are not optimised, which halves the time and leaves no missing symbol hidden by inlining.
include("${CMAKE_CURRENT_LIST_DIR}/user.cmake")

read_output(commit git -C "${checkout}" rev-parse HEAD)
run_user_project(-DWAY=fetch -DOWN_ABSEIL=ON "-DLAMINA_URL=file://${checkout}" -DLAMINA_COMMIT=${commit} -DBUILD_SHARED_LIBS=ON
                 -DCMAKE_BUILD_TYPE=None -DLAMINA_WARNINGS_AS_ERRORS=ON)
file(REMOVE_RECURSE "${work}")
