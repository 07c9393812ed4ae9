#pragma once

#include <lamina/tensor/core/interpreter.h>

#include <lamina/tensor/graph/flags.h>
#include <functional>
#include <memory>
#include <string>
#include <vector>

// An operation with rules of its own, as functions of its leaves. An undefined tangent, cotangent or gradient is zero.
namespace lamina::internal {

/// One application of the operation.
struct Point {
  Tensors operands;
  Tensors results;
};

struct CustomRules {
  std::string name;
  /// Gives the results of plain operands.
  LeafFunction evaluate{};
  /// The same results, by operations from which derivatives can be taken. It is needed unless both rules are given.
  LeafFunction body{};
  /// These may be absent.
  std::function<Tensors(const Point&, const Tensors& cotangents, const Flags& wanted)> vjp{};
  std::function<Tensors(const Point&, const Tensors& tangents)> jvp{};
  /// Every operand and result has the examples along dim 0.
  LeafFunction vmap{};
};

Tensors apply_rules(CustomRules rules, Tensors operands);

}  // namespace lamina::internal
