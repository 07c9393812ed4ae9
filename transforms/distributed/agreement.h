#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/distributed/communicator.h>

#include <cstdint>
#include <string>
#include <vector>

// Every communication starts with one small message of a fixed size. So ranks that are out of step still meet there,
// and get an error where MPI would hang or mix up their data.
namespace lamina::internal {

/// What a rank is about to do, as phrases that can follow "rank 0 has".
using Intent = std::vector<std::string>;

/// Throws on every rank unless all have the same intent. Gives a positive number that is the same on all of them, and
/// greater than any that it gave them before.
int64_t agree(const mpi::Communicator& communicator, const Intent& intent);

/// Runs checks that come before an agreement. If they fail, so do the ranks that wait there.
void check_together(const mpi::Communicator& communicator, absl::FunctionRef<void()> checks);

}  // namespace lamina::internal
