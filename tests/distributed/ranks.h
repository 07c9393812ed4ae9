#pragma once

#include <lamina/transforms/distributed/mpi.h>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {

using internal::Tensors;

inline int own_rank() { return mpi::Communicator().rank(); }
inline int rank_count() { return mpi::Communicator().size(); }

/// A row for each rank. Every rank makes all the rows, so it can work out alone what they should get together.
inline Tensor rows_for_ranks(std::string_view seed, const Shape& shape, DType dtype = kFloat64) {
  return Sampler(seed).uniform(internal::with_dim(shape, 0, rank_count()), dtype, 0, dtype == kUInt8 ? 256 : 2);
}

}  // namespace lamina::test
