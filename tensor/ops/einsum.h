#pragma once

#include <lamina/tensor/core/tensor.h>

#include <concepts>
#include <string_view>
#include <vector>

namespace lamina {

/// Einstein summation, as in NumPy: `einsum("ij,jk->ik", {a, b})`. Operands are multiplied two at a time, in the order
/// that takes the least arithmetic (past eight operands, greedily).
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

template <std::same_as<Tensor>... More>
Tensor einsum(std::string_view equation, const Tensor& first, const More&... more) {
  return einsum(equation, std::vector<Tensor>{first, more...});
}

}  // namespace lamina
