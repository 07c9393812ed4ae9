#pragma once

namespace lamina {

/// Sets how many threads an operation may use, for the whole process. It starts as OpenMP's default.
void set_num_threads(int count);
int get_num_threads();

}  // namespace lamina
