#pragma once

#include <lamina/functorch/taylor/series.h>
#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {

/// The level of `jet`.
class JetLevel : public Interpreter {
 public:
  JetLevel(const char* name, int order) : Interpreter(name, Role::kVisible, TransformKind::kJvp), order_(order) {}

  Tensor wrap(Series series);
  Series unwrap(Tensor x) const;

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
  int highest_derivative() const override { return order_; }

 protected:
  virtual SeriesList expand(Primitive primitive, const SeriesList& operands);

 private:
  int order_;
};

/// The series of the results of `f`.
SeriesList expand_through(const LeafFunction& f, const SeriesList& operands, int order);

}  // namespace lamina::internal
