#pragma once

#include <lamina/tensor/backend/copy.h>

#include <utility>

// Layouts that suit the kernels.
namespace lamina::internal::backend {

/// An order of dims from the inside out: `dim`, then the others as in row-major order.
Dims innermost(int dim, int rank);

/// A result like `x` whose lines along `dim` are adjacent in memory, and where to read `x` with such lines. They can be
/// the same tensor.
std::pair<Tensor, Tensor> with_adjacent_lines(Tensor x, int dim);

}  // namespace lamina::internal::backend
