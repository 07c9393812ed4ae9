#pragma once

#include <lamina/tensor/core/by_name.h>
#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

// The directions of vectors, apart from their lengths.
namespace lamina {

struct NormalizeOptions {
  LAMINA_BY_NAME(double);
  double p = 2;
  Dim dim = 1;
  double eps = 1e-12;  ///< The least divisor.
  LAMINA_FIELDS(p, dim, eps);
};

/// `x` divided by its `p`-norm along `dim`.
Tensor normalize(const Tensor& x, const NormalizeOptions& options = {});

/// The cosine of the angle between `a` and `b` along `dim`, after broadcasting. A length counts as at least `eps`.
Tensor cosine_similarity(const Tensor& a, const Tensor& b, Dim dim = 1, double eps = 1e-8);

}  // namespace lamina
