#pragma once

#include <lamina/tensor/primitives/bodies.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <span>

namespace lamina::internal {

class BackwardStep;
struct Batch;
struct ForwardStep;
struct Reads;

/// What a `CustomRule` does. The layers that define the steps call the rules that take them.
class Rules {
 public:
  virtual ~Rules() = default;

  virtual const char* name() const = 0;

  /// The results for operands that wear no transform's wrapper. It works by calling other operations.
  virtual TensorList evaluate(std::span<Tensor> operands) const = 0;

  /// The shape rule. It is asked before the operation goes into a staged graph.
  virtual ResultTypes result_types(std::span<const Tensor> operands) const = 0;

  /// What `evaluate` does, if the shape rule has staged that.
  virtual Subgraph body() const { return nullptr; }

  /// Whether it does more than give results, so that it is neither dropped nor merged with its like.
  virtual bool has_effect() const { return false; }

  virtual TensorList batch(Batch& batch) const = 0;
  virtual TensorList jvp(const ForwardStep& step) const = 0;
  virtual Reads reads() const = 0;
  virtual void vjp(BackwardStep& step) const = 0;
};

}  // namespace lamina::internal
