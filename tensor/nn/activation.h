#pragma once

#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

// Activations. `relu`, `tanh`, `sigmoid`, `silu` and the exact `gelu` are with the elementwise operations.
namespace lamina {

/// How `gelu` is computed.
using GeluApproximation = OneOf<kNone, kTanh>;

/// `gelu`, or with `kTanh` its approximation by tanh.
Tensor gelu(const Tensor& x, GeluApproximation approximate);

/// x tanh(softplus(x)).
Tensor mish(const Tensor& x);

/// `x` above 0, and `negative_slope` (0.01 by default) times `x` elsewhere.
Tensor leaky_relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x, double negative_slope);

/// `x` above 0, and `alpha` (1 by default) times exp(x) - 1 elsewhere.
Tensor elu(const Tensor& x);
Tensor elu(const Tensor& x, double alpha);

/// log(1 + exp(beta x)) / beta, and just `x` where beta x is above `threshold`.
Tensor softplus(const Tensor& x);
Tensor softplus(const Tensor& x, double beta, double threshold = 20);

/// An activation that is chosen by a setting.
using Activation = OneOf<kReLU, kGELU, kSiLU, kMish, kLeakyReLU, kTanh, kSigmoid>;

/// Applies `activation`, with its default options.
Tensor activate(const Tensor& x, Activation activation);

}  // namespace lamina
