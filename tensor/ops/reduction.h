#pragma once

#include <lamina/tensor/core/by_name.h>
#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

// Reductions. Without dims they reduce everything; an empty list of dims reduces nothing. With `keepdim` the reduced
// dims stay, with size 1.
namespace lamina {

/// The total. Integers and bools are added as int64.
Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, const Dims& dims, bool keepdim = false);

/// The product. Derivatives of any order are right at zeros.
Tensor prod(const Tensor& x);
Tensor prod(const Tensor& x, const Dims& dims, bool keepdim = false);

/// The average of a floating tensor.
Tensor mean(const Tensor& x);
Tensor mean(const Tensor& x, const Dims& dims, bool keepdim = false);

struct VarianceOptions {
  LAMINA_BY_NAME(double);
  double correction = 1;  ///< Taken from the count in the divisor.
  bool keepdim = false;
  LAMINA_FIELDS(correction, keepdim);
};

/// The variance, and its square root, which PyTorch calls `std`.
Tensor var(const Tensor& x);
Tensor var(const Tensor& x, const Dims& dims, const VarianceOptions& options = {});
Tensor stddev(const Tensor& x);
Tensor stddev(const Tensor& x, const Dims& dims, const VarianceOptions& options = {});

/// log(sum(exp(x))), without overflow. Where all terms are -inf, its derivatives are 0.
Tensor logsumexp(const Tensor& x);
Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim = false);

/// How many elements are not 0.
Tensor count_nonzero(const Tensor& x);
Tensor count_nonzero(const Tensor& x, const Dims& dims);

/// The largest or smallest element; NaN if there is one. Ties share the derivative evenly.
Tensor amax(const Tensor& x);
Tensor amax(const Tensor& x, const Dims& dims, bool keepdim = false);
Tensor amin(const Tensor& x);
Tensor amin(const Tensor& x, const Dims& dims, bool keepdim = false);

/// Whether all elements, or any, are not zero.
Tensor all(const Tensor& x);
Tensor all(const Tensor& x, const Dims& dims, bool keepdim = false);
Tensor any(const Tensor& x);
Tensor any(const Tensor& x, const Dims& dims, bool keepdim = false);

/// The first index of the largest or smallest element along `dim`, or in the flattened tensor.
Tensor argmax(const Tensor& x);
Tensor argmax(const Tensor& x, std::optional<Dim> dim, bool keepdim = false);
Tensor argmin(const Tensor& x);
Tensor argmin(const Tensor& x, std::optional<Dim> dim, bool keepdim = false);

/// The dim comes before the flag: `argmax(x, std::nullopt, true)`.
void argmax(const Tensor& x, std::same_as<bool> auto keepdim) = delete;
void argmin(const Tensor& x, std::same_as<bool> auto keepdim) = delete;

namespace internal {

/// `x` minus its mean over `dims`, without the rounding error of that mean, which can exceed a small spread.
Tensor deviations(const Tensor& x, const Dims& dims);

/// `x` summed down to `shape`, from which it could have been broadcast.
Tensor sum_to(Tensor x, const Shape& shape);

}  // namespace internal
}  // namespace lamina
