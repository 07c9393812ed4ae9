#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/distributed/communicator.h>

namespace lamina::mpi {

/// Runs `body` as this rank's part of the job, and gives its exit status: `return mpi::run([&] { ...; return 0; });`.
/// Every rank starts with the random state of rank 0, so they make the same first weights.
///
/// It initialises and finalises MPI, unless the caller has initialised it or no launcher started the process. It ends
/// the whole job, with a message, if `body` throws, returns anything but 0, or returns while other ranks still call
/// collectives on `communicator`. With only one rank it returns the status instead, which is 1 for an exception.
int run(absl::FunctionRef<int()> body, const Communicator& communicator = {});

}  // namespace lamina::mpi
