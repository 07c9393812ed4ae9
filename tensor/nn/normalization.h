#pragma once

#include <lamina/tensor/core/by_name.h>
#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina {

/// Gives the last dims, which have `normalized_shape`, mean 0 and variance 1. Then it scales and shifts each element.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const std::optional<Tensor>& weight = {},
                  const std::optional<Tensor>& bias = {}, double eps = 1e-5);

/// Divides the last dims by their root mean square. `eps` is the dtype's epsilon by default.
Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const std::optional<Tensor>& weight = {},
                std::optional<double> eps = {});

// The rest take a batch [batch, channels, ...], and a weight and a bias for each channel. The rank cannot tell one
// example [channels, ...] from a batch, so for that set the option `channel_dim` to 0.

struct GroupNormOptions {
  LAMINA_BY_NAME(double);
  double eps = 1e-5;
  std::optional<Dim> channel_dim{};
  LAMINA_FIELDS(eps, channel_dim);
};

/// Normalises each example's channels in `groups` groups.
Tensor group_norm(const Tensor& x, int64_t groups, const std::optional<Tensor>& weight = {},
                  const std::optional<Tensor>& bias = {}, const GroupNormOptions& options = {});
// A `double` would take `{}` from the overload above, as an `eps` of 0.
Tensor group_norm(const Tensor& x, int64_t groups, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, Scalar eps);

/// A result, and the running statistics to use next time, which carry no derivative.
struct NormResult {
  Tensor output;
  std::optional<Tensor> running_mean;
  std::optional<Tensor> running_var;
  LAMINA_FIELDS(output, running_mean, running_var);
};

struct BatchNormOptions {
  bool training = false;  ///< Whether to use the batch's own statistics, and move the running ones towards them.
  double momentum = 0.1;
  double eps = 1e-5;
  std::optional<Dim> channel_dim{};
  LAMINA_FIELDS(training, momentum, eps, channel_dim);
};

/// Normalises each channel over the batch.
NormResult batch_norm(const Tensor& x, const std::optional<Tensor>& running_mean,
                      const std::optional<Tensor>& running_var, const std::optional<Tensor>& weight = {},
                      const std::optional<Tensor>& bias = {}, const BatchNormOptions& options = {});

struct InstanceNormOptions {
  bool use_input_stats = true;
  double momentum = 0.1;
  double eps = 1e-5;
  std::optional<Dim> channel_dim{};
  LAMINA_FIELDS(use_input_stats, momentum, eps, channel_dim);
};

/// Normalises each channel of each example.
NormResult instance_norm(const Tensor& x, const std::optional<Tensor>& running_mean = {},
                         const std::optional<Tensor>& running_var = {}, const std::optional<Tensor>& weight = {},
                         const std::optional<Tensor>& bias = {}, const InstanceNormOptions& options = {});

}  // namespace lamina
