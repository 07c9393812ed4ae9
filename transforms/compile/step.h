#pragma once

#include <lamina/transforms/compile/axes.h>

#include <exception>

namespace lamina::internal {

/// A node that the optimiser made. It runs on plain tensors, and no transform ever sees it.
class Step : public OpaqueBody {
 public:
  /// The graph that it runs, if it is worth showing.
  virtual const Graph* body() const { return nullptr; }

  /// As `parallel_axes` and `resized`.
  virtual std::vector<Axis> axes() const { return {}; }
  virtual Opaque resized(const Axis& /*axis*/, int64_t /*size*/) const { return {}; }
};

inline const Step* as_step(const Node& node) {
  const Opaque* opaque = node.primitive.get_if<Opaque>();
  return opaque != nullptr ? static_cast<const Step*>(opaque->body.get()) : nullptr;
}

/// Thrown by a step on numbers for which the optimised graph would not give what the recorded one does.
struct BrokenAssumption : std::exception {};

}  // namespace lamina::internal
