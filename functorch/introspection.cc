#include <lamina/functorch/introspection.h>
#include <lamina/functorch/levels/batched_tensor.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

#include <array>
#include <ostream>

namespace lamina {

using namespace internal;

namespace {

std::vector<TensorLayer> layers_of(const char* name, Tensor x) {
  const Call call(name);
  std::vector<TensorLayer> layers;
  for (; const Wrapper* wrapper = live_wrapper(x); x = Wrapper::peel(std::move(x))) {
    if (!wrapper->reveal()) break;
    if (const BatchedTensor* batched = as_batched(wrapper)) {
      // Inside a branch, one hidden level stands for the examples of one or more of the user's.
      for (const Numbering& numbering : static_cast<const VmapLevel&>(batched->interpreter()).examples().numberings) {
        layers.push_back({LayerKind::kBatched, numbering.level, batched->batch_dim()});
      }
    } else if (wrapper->interpreter().is_visible()) {
      layers.push_back({LayerKind::kGradTracking, wrapper->interpreter().level()});
    }
  }
  std::ranges::sort(layers, std::greater(), &TensorLayer::level);
  return layers;
}

std::optional<TensorLayer> outermost_layer(const char* name, const Tensor& x) {
  const std::vector<TensorLayer> layers = layers_of(name, x);
  return layers.empty() ? std::nullopt : std::optional(layers.front());
}

bool outermost_is(const char* name, const Tensor& x, LayerKind kind) {
  const std::optional<TensorLayer> layer = outermost_layer(name, x);
  return layer && layer->kind == kind;
}

bool any_is(const char* name, const Tensor& x, LayerKind kind) {
  return std::ranges::count(layers_of(name, x), kind, &TensorLayer::kind) > 0;
}

}  // namespace

bool is_batched(const Tensor& x) { return outermost_is("is_batched", x, LayerKind::kBatched); }

bool is_gradtracking(const Tensor& x) { return outermost_is("is_gradtracking", x, LayerKind::kGradTracking); }

bool is_functorch_tensor(const Tensor& x) { return outermost_layer("is_functorch_tensor", x).has_value(); }

bool is_batched_at_any_level(const Tensor& x) { return any_is("is_batched_at_any_level", x, LayerKind::kBatched); }

bool is_gradtracking_at_any_level(const Tensor& x) {
  return any_is("is_gradtracking_at_any_level", x, LayerKind::kGradTracking);
}

std::optional<int> level(const Tensor& x) {
  const std::optional<TensorLayer> layer = outermost_layer("level", x);
  return layer ? std::optional(layer->level) : std::nullopt;
}

std::optional<int> batch_dim(const Tensor& x) {
  const std::optional<TensorLayer> layer = outermost_layer("batch_dim", x);
  return layer ? layer->batch_dim : std::nullopt;
}

std::optional<int> current_level() {
  const Interpreter* innermost = Interpreter::innermost();
  return innermost != nullptr && innermost->level() > 0 ? std::optional(innermost->level()) : std::nullopt;
}

Tensor unwrap(const Tensor& x) {
  const Call call("unwrap");
  Tensor rest = x;
  for (; const Wrapper* wrapper = live_wrapper(rest); rest = Wrapper::peel(std::move(rest))) {
    if (wrapper->interpreter().kind()) return wrapper->value();
    if (!wrapper->reveal()) break;
  }
  return x;
}

std::vector<TensorLayer> layers(const Tensor& x) { return layers_of("layers", x); }

std::vector<ActiveTransform> interpreter_stack() {
  std::vector<ActiveTransform> stack;
  for (const Interpreter* level = Interpreter::innermost(); level != nullptr; level = level->parent()) {
    if (level->is_visible()) stack.insert(stack.begin(), {level->kind().value(), level->level()});
  }
  return stack;
}

std::ostream& operator<<(std::ostream& out, const TensorLayer& layer) {
  out << (layer.kind == LayerKind::kBatched ? "Batched" : "GradTracking") << "(level=" << layer.level;
  if (layer.batch_dim) out << ", batch_dim=" << *layer.batch_dim;
  return out << ")";
}

std::ostream& operator<<(std::ostream& out, const ActiveTransform& transform) {
  constexpr std::array kNames = {"vmap", "grad", "jvp"};
  return out << kNames.at(static_cast<size_t>(transform.kind)) << "(level=" << transform.level << ")";
}

}  // namespace lamina
