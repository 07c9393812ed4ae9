#pragma once

#include <lamina/tensor/core/tensor.h>

#include <lamina/tensor/core/interpreter.h>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <vector>

// Which transforms are running, and which of their wrappers a tensor wears. The outermost transform is level 1. The
// wrapper of a `grad` or `jvp` that has ended does not count.
namespace lamina {

enum class LayerKind : uint8_t { kBatched, kGradTracking };

/// A running transform. `vjp` counts as `kGrad`.
struct ActiveTransform {
  TransformKind kind;
  int level;

  bool operator==(const ActiveTransform&) const = default;
};

/// One wrapper around a tensor.
struct TensorLayer {
  LayerKind kind;
  int level;
  std::optional<int> batch_dim{};

  bool operator==(const TensorLayer&) const = default;
};

/// About the outermost wrapper only. The wrappers of `jvp` are grad-tracking too.
bool is_batched(const Tensor& x);
bool is_gradtracking(const Tensor& x);

/// Whether `x` is batched or grad-tracking.
bool is_functorch_tensor(const Tensor& x);

/// About all the wrappers.
bool is_batched_at_any_level(const Tensor& x);
bool is_gradtracking_at_any_level(const Tensor& x);

/// The level of the outermost wrapper, if there is one.
std::optional<int> level(const Tensor& x);

/// The dim of `unwrap(x)` along which the examples lie, if the outermost wrapper is batched.
std::optional<int> batch_dim(const Tensor& x);

/// The level of the innermost transform running on this thread, if there is one.
std::optional<int> current_level();

/// `x` one layer down, or `x` if it is plain. For inspection only: that layer's transform cannot see what is computed
/// from the result.
Tensor unwrap(const Tensor& x);

/// The wrappers of `x`, outermost first.
std::vector<TensorLayer> layers(const Tensor& x);

/// The transforms running on this thread, from level 1.
std::vector<ActiveTransform> interpreter_stack();

/// Such as "Batched(level=1, batch_dim=0)" and "grad(level=2)".
std::ostream& operator<<(std::ostream& out, const TensorLayer& layer);
std::ostream& operator<<(std::ostream& out, const ActiveTransform& transform);

}  // namespace lamina
