#pragma once

#include "support/sampler.h"

namespace lamina::test {

/// One step of a random program: a float64 function of two earlier values, which is smooth almost everywhere. `n` is a
/// random number for its options. It may refuse the shapes, but no values.
struct RandomOperation {
  const char* text;
  Tensor (*apply)(const Tensor& a, const Tensor& b, int n);
};

const RandomOperation& draw_operation(Sampler& sampler);

/// Whether `x` is on one side of a threshold that no constant of a program sits on.
Tensor is_high(const Tensor& x);

}  // namespace lamina::test
