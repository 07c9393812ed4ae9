#pragma once

#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/ops/sorting.h>

// Order statistics. A NaN among the elements gives NaN.

namespace lamina {

/// The middle element, of all or along `dim`. Of an even number, it is the lower of the two.
Tensor median(const Tensor& x);
ValuesAndIndices median(const Tensor& x, Dim dim, bool keepdim = false);

/// What a quantile that lies between two elements is.
using Interpolation = OneOf<kLinear, kLowerValue, kHigherValue, kMidpoint, kNearest>;

/// The value below which the fraction `q` of the elements lie, of all or along `dim`. If `q` is a vector, it is the
/// result's first dim.
Tensor quantile(const Tensor& x, const Operand& q, std::optional<Dim> dim = {}, bool keepdim = false,
                Interpolation interpolation = kLinear);

}  // namespace lamina
