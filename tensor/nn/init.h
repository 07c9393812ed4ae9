#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

// Random weights that keep the size of a signal from layer to layer. A shape is [out, in, kernel sizes...]. As with
// `rand`, they come from the process's generator, or are a pure function of a key.
namespace lamina {

/// What follows a layer: an activation, or the kind of the layer if nothing does.
using Nonlinearity = OneOf<kLinear, kConv1D, kConv2D, kConv3D, kConvTranspose1D, kConvTranspose2D, kConvTranspose3D,
                           kReLU, kGELU, kSiLU, kMish, kLeakyReLU, kTanh, kSigmoid>;

/// The factor by which weights should grow to make up for `nonlinearity`: PyTorch's, where it has one. For `kGELU`,
/// `kSiLU` and `kMish` it is 1 / sqrt(E[f(z)²]) with z standard normal, the rule that gives `kReLU` its sqrt(2).
/// Only `kLeakyReLU` reads `negative_slope`.
double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

/// Whether to keep the size of activations or of gradients.
using FanMode = OneOf<kFanIn, kFanOut>;

struct KaimingOptions {
  double negative_slope = 0;  ///< Of `kLeakyReLU`. PyTorch calls it `a`.
  FanMode mode = kFanIn;
  Nonlinearity nonlinearity = kLeakyReLU;
  DType dtype = default_dtype();
  LAMINA_FIELDS(negative_slope, mode, nonlinearity, dtype);
};

/// Weights with mean 0 and standard deviation gain / sqrt(fan).
Tensor kaiming_uniform(const Shape& shape, const KaimingOptions& options = {});
Tensor kaiming_uniform(const Tensor& key, const Shape& shape, const KaimingOptions& options = {});
Tensor kaiming_normal(const Shape& shape, const KaimingOptions& options = {});
Tensor kaiming_normal(const Tensor& key, const Shape& shape, const KaimingOptions& options = {});

struct XavierOptions {
  double gain = 1;
  DType dtype = default_dtype();
  LAMINA_FIELDS(gain, dtype);
};

/// Weights with mean 0 and standard deviation gain sqrt(2 / (fan_in + fan_out)).
Tensor xavier_uniform(const Shape& shape, const XavierOptions& options = {});
Tensor xavier_uniform(const Tensor& key, const Shape& shape, const XavierOptions& options = {});
Tensor xavier_normal(const Shape& shape, const XavierOptions& options = {});
Tensor xavier_normal(const Tensor& key, const Shape& shape, const XavierOptions& options = {});

namespace internal {

template <>
inline constexpr auto kTagged<KaimingOptions> = &KaimingOptions::nonlinearity;

}  // namespace internal
}  // namespace lamina
