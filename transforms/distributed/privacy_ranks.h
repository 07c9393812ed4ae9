#pragma once

#include <lamina/transforms/distributed/collectives.h>
#include <lamina/transforms/privacy/private_gradient.h>

#include <utility>
#include <vector>

namespace lamina::mpi {

/// For the option `ranks` of `privacy::grad`. The ranks then share one sample, and all get the same noisy gradient.
inline privacy::Ranks ranks(const Communicator& communicator = {}) {
  return {.rank = communicator.rank(),
          .size = communicator.size(),
          .sum = [=](std::vector<Tensor> own) { return all_reduce(std::move(own), communicator); },
          .from_first = [=](std::vector<Tensor> own) { return broadcast(std::move(own), 0, communicator); }};
}

}  // namespace lamina::mpi
