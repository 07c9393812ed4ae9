#pragma once

#include <lamina/tensor/core/tensor.h>

// The series of f(W + E) in powers of a symmetric E, where W is diagonal (Daleckii and Krein, 1965):
//
//     f(W + E)[i, j] = f(W)[i, j] + f[i, j] E[i, j] + Σ f[i, k, j] E[i, k] E[k, j] + ...
//
// Here f[...] are divided differences of f at those eigenvalues. Everything is float64.
namespace lamina::internal {

/// What is known of f at the eigenvalues, which lie along the last dim.
struct Samples {
  Tensor nodes;
  Tensors coefficients;  ///< The m-th derivative over m!, from m = 0.
  Tensor noise;          ///< The rounding error of the value.
};

/// The highest derivative of f that a series of this order needs.
int degree_needed(int order);

/// For each node, the distance within which its Taylor polynomial is better than a quotient of differences.
Tensor taylor_radii(const Samples& f);

/// The terms from the first order to `order`. Each order takes a few matrix products.
Tensor perturbation_series(const Samples& f, const Tensor& radii, const Tensor& e, int order);

}  // namespace lamina::internal
