#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/transforms/distributed/communicator.h>

#include <cstdint>
#include <span>

namespace lamina::internal {

/// A linear map of the tensors of all ranks.
struct Exchange {
  enum class Kind : uint8_t {
    kAllReduce,
    kAllGather,
    kBroadcast,
    // These two lead into and out of `data_parallel`, around which the ranks' copies of a tensor count as one tensor.
    // So each is the other's transpose.
    kFanOut,  ///< From the one tensor to a copy for each rank. No data moves.
    kFanIn,   ///< From a part on each rank to their one sum.
  };

  bool sums() const { return kind == Kind::kAllReduce || kind == Kind::kFanIn; }

  Kind kind;
  mpi::Communicator communicator;
  int root = 0;
};

/// MPI counts in `int`, so a longer message goes in pieces. Tests lower this.
inline int64_t most_elements_in_a_message = int64_t{1} << 27;

Shape result_shape(const Exchange& exchange, const Shape& operand);
DType result_dtype(const Exchange& exchange, DType operand);

/// Moves the elements of plain tensors, on whose types the ranks have agreed, in one message for each dtype.
TensorList exchange_elements(const Exchange& exchange, std::span<const Tensor> operands);

}  // namespace lamina::internal
