#pragma once

#include <lamina/tensor/core/interpreter.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

// An operation with rules of its own, as functions of its leaves. An undefined tangent, cotangent or gradient is zero.
namespace lamina::internal {

using Flags = std::vector<bool>;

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

/// The gradients of `f` by the `wanted` operands, and the tangents of its results.
Tensors pull_through(const LeafFunction& f, Tensors operands, const Tensors& cotangents, const Flags& wanted);
Tensors push_through(const LeafFunction& f, Tensors operands, const Tensors& tangents);

}  // namespace lamina::internal
