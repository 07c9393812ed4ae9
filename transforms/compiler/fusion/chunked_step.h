#pragma once

#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/step.h>

#include <string>

namespace lamina::internal {

/// A view of some examples of `x`, or all of it if they share it.
Tensor slice_of(const Tensor& x, int dim, int64_t start, int64_t length);

/// Runs a graph that was made for a few examples on all of them. Each thread takes whole chunks.
class ChunkedStep final : public Step {
 public:
  /// `layouts` gives, for each operand, an order of dims in memory that suits the body, or nothing.
  ChunkedStep(Graph body, Axis examples, int64_t chunk_size, std::vector<Dims> layouts);

  const char* name() const override { return name_.c_str(); }
  const Graph* body() const override { return &body_.graph(); }
  bool makes_assumptions() const override { return internal::makes_assumptions(body_.graph()); }
  TensorList evaluate(std::span<Tensor> operands) const override;

 private:
  std::string name_;
  Program body_;
  Axis examples_;
  int64_t chunk_size_;
  std::vector<Dims> layouts_;
};

}  // namespace lamina::internal
