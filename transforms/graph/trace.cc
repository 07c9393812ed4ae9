#include <lamina/autograd/zero_policy.h>
#include <lamina/functorch/level.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/transforms/graph/trace.h>

#include <unordered_map>

namespace lamina::internal {
namespace {

Tensor as_constant(const Tensor& x) { return wrapper_of(x) != nullptr && is_floating_point(x.dtype()) ? detach(x) : x; }

/// The levels of reverse or forward mode from `level` outwards.
int derivatives_running(const Interpreter* level) {
  int count = 0;
  for (; level != nullptr; level = level->parent()) {
    if (level->is_visible() && static_cast<const Level*>(level)->kind() != TransformKind::kVmap) ++count;
  }
  return count;
}

/// What a traced tensor comes from. Each kind takes in those before it.
enum class Origin : uint8_t {
  kPlain,  ///< Plain captures alone, by which the graph is never differentiated.
  kWrapped,
  kDifferentiated,
};

/// Its value lacks the derivatives that the tensor has, so it cannot stand in for it after the trace.
class TracedTensor final : public Wrapper {
 public:
  TracedTensor(Interpreter& level, Tensor&& value, ValueId id, Origin origin)
      : Wrapper(level, Shape(value.shape()), std::move(value)), id_(id), origin_(origin) {}

  ValueId id() const { return id_; }
  Origin origin() const { return origin_; }
  bool is_transparent() const override { return false; }
  int derivative_order() const override {
    return origin_ == Origin::kDifferentiated ? derivatives_running(&interpreter()) : 0;
  }

 private:
  ValueId id_;
  Origin origin_;
};

/// Records each primitive, and computes it too, since branches and loops need values.
class TraceLevel final : public Level {
 public:
  TraceLevel(const char* name, Graph& graph, Tensors& inputs)
      : Level(std::nullopt, name, Role::kCapturing), graph_(graph), inputs_(inputs) {}

  Tensor add_input(const Tensor& x, Origin origin) {
    const auto outside = step_outside();
    Tensor input = wrap(as_constant(x), origin);
    // In this order, a failed allocation cannot shift one list against the other.
    inputs_.resize(graph_.inputs.size() + 1);
    inputs_.back() = x;
    graph_.inputs.push_back(own_wrapper<TracedTensor>(input)->id());
    return input;
  }

  std::pair<ValueId, Tensor> unwrap(Tensor x) {
    if (own_wrapper<TracedTensor>(x) == nullptr) {
      Tensor& input = captured_[&TensorAccess::impl(x)];
      if (!input.defined()) input = add_input(x, origin_of(x));
      x = input;
    }
    const ValueId id = own_wrapper<TracedTensor>(x)->id();
    return {id, Wrapper::peel(std::move(x))};
  }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    const auto outside = step_outside();
    Node node{primitive, {}, {}, Call::current(), zeros_are_strong};
    Origin origin = Origin::kPlain;
    for (const Tensor& operand : operands) origin = std::max(origin, origin_of(operand));
    for (Tensor& operand : operands) {
      auto [id, value] = unwrap(std::move(operand));
      node.operands.push_back(id);
      operand = std::move(value);
    }
    TensorList results = dispatch(primitive, operands);
    for (Tensor& result : results) {
      const bool is_constant = primitive.get_if<Detach>() != nullptr || !is_floating_point(result.dtype());
      result = wrap(std::move(result), is_constant ? std::min(origin, Origin::kWrapped) : origin);
      node.results.push_back(own_wrapper<TracedTensor>(result)->id());
    }
    graph_.nodes.push_back(std::move(node));
    return results;
  }

  bool may_follow(const Wrapper& wrapper) const override {
    return static_cast<const TracedTensor&>(wrapper).origin() != Origin::kPlain;
  }

  void finish() noexcept override { captured_.clear(); }

 private:
  Origin origin_of(const Tensor& x) const {
    if (const auto* traced = own_wrapper<TracedTensor>(x)) return traced->origin();
    if (wrapper_of(x) == nullptr) return Origin::kPlain;
    return derivative_order(x) > 0 ? Origin::kDifferentiated : Origin::kWrapped;
  }

  Tensor wrap(Tensor value, Origin origin) {
    const ValueId id = graph_.add_value({value.shape(), value.dtype()});
    return TensorAccess::make<TracedTensor>(*this, std::move(value), id, origin);
  }

  Graph& graph_;
  Tensors& inputs_;
  std::unordered_map<const TensorImpl*, Tensor> captured_;
};

class DetachingLevel final : public Level {
 public:
  explicit DetachingLevel(const char* name) : Level(std::nullopt, name, Role::kCapturing) {}

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    const auto outside = step_outside();
    // Detaching the operand of a detach would double the work at each of these levels.
    if (primitive.get_if<Detach>() == nullptr) {
      for (Tensor& operand : operands) operand = as_constant(operand);
    }
    return dispatch(primitive, operands);
  }

  bool hides_derivatives() const override { return true; }
};

}  // namespace

Trace trace(const char* name, const Tensors& arguments, absl::FunctionRef<Tensors(const Tensors&)> f) {
  Trace result;
  Graph graph;
  {
    const Running<TraceLevel> level(name, graph, result.inputs);
    Tensors traced;
    const Origin origin = is_differentiating() ? Origin::kDifferentiated : Origin::kWrapped;
    for (const Tensor& argument : arguments) traced.push_back(level->add_input(argument, origin));
    for (Tensor& output : f(traced)) {
      live_wrapper(output);
      auto [id, value] = level->unwrap(std::move(output));
      graph.outputs.push_back(id);
      result.results.push_back(std::move(value));
    }
  }
  // Whatever could fail has already passed.
  remove_dead_nodes(graph, [](const Graph& /*graph*/, const Node& /*node*/) { return false; });
  result.schedule = std::make_shared<const Schedule>(std::move(graph));
  return result;
}

Tensor without_derivatives(const char* name, absl::FunctionRef<Tensor()> f) {
  if (!is_differentiating()) return f();
  const Running<DetachingLevel> level(name);
  return as_constant(f());
}

bool is_differentiating() { return derivatives_running(Interpreter::innermost()) > 0; }

}  // namespace lamina::internal
