#pragma once

#include <lamina/tensor/core/tensor.h>

// Samples of distributions, with keys as for `rand`. There is one sample for each element of the parameters, which
// broadcast, so `expand` them for more. A continuous sample is a smooth function of its parameters for a given key, so
// its derivatives are reparameterised gradients.

namespace lamina {

/// Gamma with scale 1. A sample is never below the dtype's smallest normal number.
Tensor rand_gamma(const Tensor& concentration);
Tensor rand_gamma(const Tensor& key, const Tensor& concentration);

/// Beta, strictly between 0 and 1.
Tensor rand_beta(const Tensor& a, const Tensor& b);
Tensor rand_beta(const Tensor& key, const Tensor& a, const Tensor& b);

/// Dirichlet along the last dim.
Tensor rand_dirichlet(const Tensor& concentration);
Tensor rand_dirichlet(const Tensor& key, const Tensor& concentration);

/// Standard normal, given that it lies between `low` and `high`. They can be infinite, or far out in a tail.
Tensor rand_truncated_normal(const Tensor& low, const Tensor& high);
Tensor rand_truncated_normal(const Tensor& key, const Tensor& low, const Tensor& high);

/// Poisson, in the dtype of `rate`. It has no derivative.
Tensor rand_poisson(const Tensor& rate);
Tensor rand_poisson(const Tensor& key, const Tensor& rate);

/// An int64 index into the last dim, with the probabilities `softmax(logits, -1)`.
Tensor rand_categorical(const Tensor& logits);
Tensor rand_categorical(const Tensor& key, const Tensor& logits);

}  // namespace lamina
