#pragma once

#include <lamina/tensor/primitives/primitive.h>

namespace lamina::internal::numerics {

double incomplete_gamma(const IncompleteGamma& which, double a, double x);

/// The inverse of the distribution function, for a `shape` of at least 1 and 0 < `p` < 1.
double gamma_quantile(double shape, double p);

/// The least count at which the distribution function reaches `p`.
double poisson_quantile(double rate, double p);

}  // namespace lamina::internal::numerics
