#pragma once

#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>

#include <string>
#include <vector>

namespace lamina::internal {

/// What `jit` made of a function.
struct StagedProgram {
  struct NamedTensor {
    std::string name;
    TensorType type;
  };

  /// The program, for a caller who has no random keys to give it.
  const Program& without_draws() const {
    if (draws > 0)
      fail(Cause::kFailedPrecondition,
           "random numbers without a key need lamina's generator. Pass a key as an argument.");
    return *program;
  }

  /// The tensors of the arguments, and then those of the result. The program must make no draws.
  std::vector<NamedTensor> tensors() const {
    std::vector<NamedTensor> all;
    for (const TensorType& type : concatenated(program->input_types(), program->output_types()))
      all.push_back({names[all.size()], type});
    return all;
  }

  /// It takes the arguments' tensors, and then a key for each draw.
  Subgraph program;
  int draws = 0;
  /// Such as "argument 0 (layer.weight)".
  std::vector<std::string> names;
};

}  // namespace lamina::internal
