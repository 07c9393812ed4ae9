#pragma once

#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina::internal {

/// Whether `x` is one example [channels, ...] by its `channel_dim`, and not a batch [batch, channels, ...].
///
/// Without a `channel_dim` it is a batch. But three dims inside `vmap` are as likely to be one image as a batch of
/// lines, so if the other arguments `fit_both_readings`, that is an error.
bool is_one_example(const Tensor& x, std::optional<Dim> channel_dim, bool fit_both_readings);

}  // namespace lamina::internal
