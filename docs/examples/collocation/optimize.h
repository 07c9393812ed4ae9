#pragma once

#include <lamina/lamina.h>

#include <functional>
#include <optional>

struct Bounds {
  lamina::Tensor lower, upper;
};

/// A cost and constraints, of one float64 vector.
struct Problem {
  std::function<lamina::Tensor(const lamina::Tensor&)> cost, constraints;
  Bounds on_unknowns, on_constraints;
};

/// A local minimum, if Ipopt finds one.
std::optional<lamina::Tensor> optimize(const Problem& problem, const lamina::Tensor& guess);
