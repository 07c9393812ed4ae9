// A primitive's forward rule is a differential equation, y' = rule(x, y, x'). So term k of y is term k - 1 of the rule,
// over k, and that needs only earlier terms of y. The rule is run once, on curves whose terms are computed when asked
// for. What it applies is expanded likewise, and repeats are shared, so that sine and cosine define each other.

#include <lamina/autograd/forward.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/taylor/expansion.h>
#include <lamina/functorch/taylor/term_rules.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/zero_policy.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/primitives/parameters.h>

#include <deque>
#include <string>
#include <unordered_map>

namespace lamina::internal {
namespace {

struct Application;

/// A series whose terms are given, or follow from an application, or from the curve whose slope it is.
struct Curve {
  Series known;
  bool moves = false;
  Application* source = nullptr;
  Curve* integral = nullptr;
  Curve* slope = nullptr;
};

using Curves = SmallVector<Curve*, 4>;

struct Application {
  OwnedPrimitive primitive;
  bool zeros_are_strong;
  Curves operands{};
  Curves results{};
  Curves slopes{};  ///< Of the results, once the rule has been run. A null one is zero.
};

class CurveTensor final : public Wrapper {
 public:
  CurveTensor(Interpreter& level, Curve& source)
      : Wrapper(level, Shape(source.known.value.shape()), Tensor(source.known.value)), curve(source) {}

  bool is_transparent() const override { return true; }
  int derivative_order() const override { return interpreter().highest_derivative(); }

  Curve& curve;
};

bool has_derivative(Primitive primitive) {
  return primitive.has_body() || primitive.visit([]<class P>(const P& /*p*/) { return Differentiable<P>; });
}

class Expansion final : public Interpreter {
 public:
  explicit Expansion(int order) : Interpreter("jet", Role::kHidden, TransformKind::kJvp), order_(order) {}

  SeriesList expand(Primitive primitive, const SeriesList& operands) {
    Curves curves;
    for (const Series& operand : operands) curves.push_back(&curves_.emplace_back(Curve{operand, operand.moves()}));
    SeriesList results;
    for (Curve* result : add_application(primitive, curves).results) {
      term(*result, order_);
      results.push_back(result->known);
    }
    return results;
  }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    if (const Jit* call = primitive.get_if<Jit>()) return to_list(call->body->replay(moved_from(operands)));
    std::string key;
    append_key(primitive, key);
    append_bytes(zeros_are_strong(), key);
    Curves curves;
    for (const Tensor& operand : operands) curves.push_back(&curve_of(operand));
    append_list(curves, key);
    if (has_effect(primitive) || !repeats_.contains(key)) {
      Application& application = add_application(primitive, curves);
      repeats_[key] = &application;
    }
    return wrapped(repeats_[key]->results);
  }

  // A rule is one derivative already.
  int highest_derivative() const override { return order_ - 1; }

  void finish() noexcept override {
    curves_.clear();
    applications_.clear();
  }

 private:
  Curve& curve_of(const Tensor& x) {
    if (const auto* wrapper = own_wrapper<CurveTensor>(x)) return wrapper->curve;
    const bool is_number = wrapper_of(x) == nullptr && x.dim() == 0 && is_floating_point(x.dtype());
    const std::optional<double> number = is_number ? uniform_value(x) : std::nullopt;
    Curve*& constant = constants_[number ? key_of("number", x.dtype(), *number)
                                         : key_of("tensor", reinterpret_cast<uintptr_t>(&TensorAccess::impl(x)))];
    if (constant == nullptr) constant = &curves_.emplace_back(Curve{{x}});
    return *constant;
  }

  TensorList wrapped(const Curves& curves) {
    TensorList tensors;
    for (Curve* curve : curves) tensors.push_back(wrapped(*curve));
    return tensors;
  }

  Tensor wrapped(Curve& curve) {
    return curve.moves ? TensorAccess::make<CurveTensor>(*this, curve) : curve.known.value;
  }

  Application& add_application(Primitive primitive, const Curves& operands) {
    TensorList values = terms(operands, 0);
    values = dispatch(primitive, values);
    Application& application = applications_.emplace_back(Application{primitive, zeros_are_strong(), operands});
    for (Tensor& value : values) {
      const bool moves = has_derivative(primitive) && is_inexact(value.dtype());
      application.results.push_back(&curves_.emplace_back(Curve{{std::move(value)}, moves, &application}));
    }
    return application;
  }

  Tensor term(Curve& curve, int k) {
    if (k == 0) return curve.known.value;
    if (!curve.moves) return {};
    for (Tensors& known = curve.known.terms; std::ssize(known) < k;) {
      const int next = static_cast<int>(known.size()) + 1;
      if (curve.integral == nullptr) {
        add_terms(*curve.source, next);
      } else {
        const Tensor above = term(*curve.integral, next + 1);
        known.push_back(above.defined() ? above * (next + 1) : above);
      }
    }
    return curve.known.terms[k - 1];
  }

  TensorList terms(const Curves& curves, int k) {
    TensorList list;
    for (Curve* curve : curves) list.push_back(curve != nullptr ? term(*curve, k) : Tensor());
    return list;
  }

  void add_terms(Application& application, int k) {
    const ZeroPolicy policy(application.zeros_are_strong);
    TensorList next =
        application.primitive.has_body() ? terms_of_body(application, k) : terms_of_kernel(application, k);
    next.resize(application.results.size());
    for (size_t i = 0; i < next.size(); ++i) application.results[i]->known.terms.push_back(std::move(next[i]));
  }

  TensorList terms_of_kernel(Application& application, int k) {
    const Zeros zeros{application.zeros_are_strong};
    const auto operands = [&](int j) { return terms(application.operands, j); };
    const auto results = [&](int j) { return terms(application.results, j); };
    if (auto next = term_by_formula(application.primitive, {operands, results, zeros}, k)) return std::move(*next);
    if (k == 1) run_rule(application, zeros);
    TensorList next = terms(application.slopes, k - 1);
    for (Tensor& x : next) {
      if (x.defined() && k > 1) x = std::move(x) / k;
    }
    return next;
  }

  TensorList terms_of_body(const Application& application, int k) {
    SeriesList operands;
    for (Curve* operand : application.operands) {
      term(*operand, k);
      operands.push_back({operand->known.value, sublist(operand->known.terms, 0, operand->moves ? k : 0)});
    }
    TensorList next;
    for (const Series& result : jet_through_body(application.primitive, operands, k))
      next.push_back(result.moves() ? result.terms.back() : Tensor());
    return next;
  }

  void run_rule(Application& application, Zeros zeros) {
    const TensorList operands = wrapped(application.operands);
    const TensorList results = wrapped(application.results);
    TensorList tangents;
    for (Curve* operand : application.operands)
      tangents.push_back(operand->moves ? wrapped(slope_of(*operand)) : Tensor());
    for (const Tensor& slope : tangents_of(application.primitive, {operands, results, tangents, zeros}))
      application.slopes.push_back(slope.defined() ? &curve_of(slope) : nullptr);
  }

  Curve& slope_of(Curve& curve) {
    if (curve.slope == nullptr) {
      const Tensor& x = curve.known.value;
      const Tensor first = term(curve, 1);
      curve.slope = &curves_.emplace_back(Curve{
          .known = {first.defined() ? first : everywhere(0, x.shape(), x.dtype())}, .moves = true, .integral = &curve});
    }
    return *curve.slope;
  }

  int order_;
  std::deque<Curve> curves_;
  std::deque<Application> applications_;
  std::unordered_map<std::string, Application*> repeats_;
  std::unordered_map<std::string, Curve*> constants_;
};

}  // namespace

SeriesList expand_primitive(Primitive primitive, const SeriesList& operands, int order) {
  if (std::ranges::none_of(operands, &Series::moves)) {
    const Flags none(operands.size());
    const Tensors values = apply_to_all(primitive, packed(operands, none, 0));
    return unpacked(values, Flags(values.size()), 0);
  }
  if (primitive.has_body()) return jet_through_body(primitive, operands, order);
  return Running<Expansion>(order)->expand(primitive, operands);
}

}  // namespace lamina::internal
