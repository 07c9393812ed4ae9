#pragma once

#include <lamina/tensor/schema/schema.h>

#include <optional>
#include <string>
#include <vector>

namespace lamina::conformance {

/// An entry for each input or result, which is empty where it has no derivative.
using MaybeTensors = std::vector<std::optional<Tensor>>;

/// A number passes if |actual - expected| <= atol + rtol |expected|.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

/// Cotangents and the vjp that they give, or tangents and the jvp.
struct Derivative {
  MaybeTensors seeds;
  MaybeTensors expected;
};

/// One line of a corpus: a call, and what PyTorch makes of it.
struct Case {
  std::string id;
  std::string operation;
  std::vector<schema::Value> operands;
  std::vector<schema::Keyword> options;
  bool must_be_refused = false;
  std::string reason;  ///< What the refusal must say.

  std::vector<Tensor> results;
  /// For each result, whether its sign is arbitrary, so that its absolute value stands for it.
  std::vector<bool> take_abs;
  Tolerance tolerance;
  std::optional<Derivative> vjp;
  std::optional<Derivative> jvp;
};

/// The tensors among `operands`, depth first.
std::vector<Tensor> tensors_of(const std::vector<schema::Value>& operands);

/// Those of `tensors` that can have derivatives.
std::vector<Tensor> floating(std::vector<Tensor> tensors);

/// Throws a `std::exception` that says what is wrong with a malformed line.
Case parse_case(const std::string& line);

}  // namespace lamina::conformance
