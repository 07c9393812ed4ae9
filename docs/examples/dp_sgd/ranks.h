#pragma once

// lamina::mpi if it was built, and otherwise what the example's three uses of it come to in one process.
#ifdef DP_SGD_WITH_MPI

#include <lamina/transforms/distributed/mpi.h>

namespace dp_sgd {

using lamina::mpi::data_parallel;
using lamina::mpi::ranks;
using lamina::mpi::run;

}  // namespace dp_sgd

#else

#include <lamina/lamina.h>

namespace dp_sgd {

auto data_parallel(auto f) { return f; }
int run(auto body) { return body(); }
inline lamina::privacy::Ranks ranks() { return {}; }

}  // namespace dp_sgd

#endif
