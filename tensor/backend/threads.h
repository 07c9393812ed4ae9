#pragma once

namespace lamina {

/// Sets how many threads an operation may use, for the whole process. It starts as `OMP_NUM_THREADS`, or else as
/// the number of cores that the affinity mask and the container's CPU quota allow.
void set_num_threads(int count);
int get_num_threads();

}  // namespace lamina
