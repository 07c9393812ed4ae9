#include <lamina/functorch/batched_tensor.h>
#include <lamina/functorch/introspection.h>
#include <lamina/functorch/level.h>
#include <lamina/tensor/core/fail.h>

#include <array>
#include <ostream>

namespace lamina {

using namespace internal;

namespace {

std::optional<TensorLayer> outermost_layer(const char* name, Tensor x) {
  const Call call(name);
  const Wrapper* wrapper = live_wrapper(x);
  if (wrapper == nullptr) return std::nullopt;
  const auto& level = static_cast<const Level&>(wrapper->interpreter());
  if (level.kind() != TransformKind::kVmap) return TensorLayer{LayerKind::kGradTracking, level.level()};
  return TensorLayer{LayerKind::kBatched, level.level(), static_cast<const BatchedTensor*>(wrapper)->batch_dim()};
}

bool outermost_is(const char* name, const Tensor& x, LayerKind kind) {
  const std::optional<TensorLayer> layer = outermost_layer(name, x);
  return layer && layer->kind == kind;
}

bool any_is(const char* name, const Tensor& x, LayerKind kind) {
  const Call call(name);
  return std::ranges::count(layers(x), kind, &TensorLayer::kind) > 0;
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
  return innermost != nullptr ? std::optional(innermost->level()) : std::nullopt;
}

Tensor unwrap(const Tensor& x) {
  const Call call("unwrap");
  Tensor live = x;
  const Wrapper* wrapper = live_wrapper(live);
  return wrapper != nullptr ? wrapper->value() : live;
}

std::vector<TensorLayer> layers(const Tensor& x) {
  std::vector<TensorLayer> result;
  for (Tensor rest = x; const auto layer = outermost_layer("layers", rest); rest = unwrap(rest))
    result.push_back(*layer);
  return result;
}

std::vector<ActiveTransform> interpreter_stack() {
  std::vector<ActiveTransform> stack;
  for (const Interpreter* level = Interpreter::innermost(); level != nullptr; level = level->parent()) {
    stack.insert(stack.begin(), {static_cast<const Level*>(level)->kind(), level->level()});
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
