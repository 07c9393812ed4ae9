#pragma once

#include <lamina/tensor/core/tensor.h>

#include <iosfwd>
#include <string_view>

namespace lamina {

/// Prints `label` and the value of `x`, without its wrappers: under `vmap`, once for each example, with its number at
/// each level. By default it goes to standard error.
void debug_print(std::string_view label, const Tensor& x);
void debug_print(std::string_view label, const Tensor& x, std::ostream& out);

}  // namespace lamina
