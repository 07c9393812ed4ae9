#pragma once

#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/step.h>

#include <string>

namespace lamina::internal {

/// Runs a program on one chunk of the examples after another. A result that is `kShared` is the sum of the chunks'.
class StreamedStep final : public Step {
 public:
  /// `for_rest` takes the examples that are left after whole chunks, if there are any.
  StreamedStep(Axis examples, int64_t chunk_size, Subgraph for_chunk, Subgraph for_rest, int64_t bytes_spared);

  const char* name() const override { return name_.c_str(); }
  const Graph* body() const override { return &for_chunk_->optimized(Scope::kPart).graph(); }
  TensorList evaluate(std::span<Tensor> operands) const override;

 private:
  std::string name_;
  Axis examples_;
  int64_t chunk_size_;
  Subgraph for_chunk_;
  Subgraph for_rest_;
};

}  // namespace lamina::internal
