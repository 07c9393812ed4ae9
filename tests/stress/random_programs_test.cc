// Random programs under random stacks of transforms. Each transform in a stack is checked against a loop or finite
// differences of the stack below it, so no check rests on the transform that it tests.
//
// LAMINA_FIRST_SEED and LAMINA_SEED_COUNT choose the programs.
#include <absl/strings/str_cat.h>

#include <cstdlib>
#include <functional>

#include "stress/random_operations.h"
#include "support/checks.h"
#include "support/scaling.h"

namespace lamina::test {
namespace {

using Function = std::function<Tensor(const Tensors&)>;
using testing::AssertionResult;

constexpr int kArguments = 3;

/// Mostly 1 to 3, but also none, or enough for kernels to use whole vectors.
int64_t draw_size(Sampler& sampler, bool may_be_long) {
  const int64_t kind = sampler.below(40);
  if (kind == 0) return 0;
  return kind <= 3 && may_be_long ? 5 + sampler.below(60) : 1 + sampler.below(3);
}

/// Some of the arguments' positions, and at least one.
std::vector<int> draw_positions(Sampler& sampler) {
  const int64_t bits = 1 + sampler.below((1 << kArguments) - 1);
  std::vector<int> positions;
  for (int i = 0; i < kArguments; ++i) {
    if ((bits >> i & 1) != 0) positions.push_back(i);
  }
  return positions;
}

Tensors picked(const Tensors& all, const std::vector<int>& positions) {
  Tensors some;
  for (const int position : positions) some.push_back(all[position]);
  return some;
}

Tensors replaced(Tensors all, const std::vector<int>& positions, const Tensors& some) {
  for (size_t i = 0; i < positions.size(); ++i) all[positions[i]] = some[i];
  return all;
}

Tensor end_to_end(Tensors tensors) {
  for (Tensor& x : tensors) x = flatten(x);
  return cat(tensors);
}

/// A random function that grows by one transform at a time.
class RandomProgram {
 public:
  explicit RandomProgram(int64_t seed) : sampler_(absl::StrCat(seed)) {}

  const std::string& listing() const { return listing_; }

  AssertionResult grow_and_check() {
    draw_body();
    // Each transform about doubles the cost, so the deepest stacks are rare.
    for (int64_t depth = sampler_.below(16) == 0 ? 5 : 2 + sampler_.below(3); depth > 0; --depth) {
      if (AssertionResult result = add_transform(); !result) return result;
    }
    listing_ += "compile\n";
    const auto f = [&](const Tensors& x) { return Tensors{function_(x)}; };
    Tensors x = draw_arguments();
    listing_ += "or jit\n";
    if (AssertionResult result = jits_faithfully(f, x); !result) return result;
    if (sampler_.below(2) == 0) {
      Tensor& spoiled = x[sampler_.below(kArguments)];
      spoiled = where(spoiled > 0.5, sampler_.below(2) == 0 ? NAN : INFINITY, spoiled);
      listing_ += "on NaN or infinity\n";
    }
    return compiles_faithfully(f, x);
  }

  /// Sparse derivatives and Taylor mode, around one other transform.
  AssertionResult grow_and_scale() {
    draw_body();
    if (AssertionResult result = add_transform(); !result) return result;
    const auto raveled = ravel(draw_arguments());
    const auto draw = [&] { return ravel(draw_arguments()).first; };
    const VectorFunction f = [&](const Tensor& x) { return flatten(function_(raveled.second(x))); };
    listing_ += "sparse_jacobian\n";
    if (AssertionResult result = sparse_equals_dense(f, raveled.first, draw()); !result) return result;
    listing_ += "or jet\n";
    return jet_equals_nested_jvp(f, raveled.first, {draw(), draw(), draw(), draw()});
  }

 private:
  Tensors draw_arguments() {
    Tensors arguments;
    for (const Shape& shape : shapes_) arguments.push_back(sampler_.scatter(sampler_.uniform(shape, kFloat64, -1, 1)));
    return arguments;
  }

  void draw_body() {
    struct Step {
      const RandomOperation* operation;
      int64_t a, b;
      int n;
    };
    for (Shape& shape : shapes_) {
      for (int64_t rank = sampler_.below(4); rank > 0; --rank)
        shape.push_back(draw_size(sampler_, rank == 1 && internal::numel_of(shape) == 1));
      absl::StrAppend(&listing_, "argument ", to_string(shape), "\n");
    }
    std::vector<Step> steps;
    Tensors values = draw_arguments();
    for (const int64_t length = 2 + sampler_.below(6); std::ssize(steps) < length;) {
      const int64_t count = std::ssize(values);
      const Step step{&draw_operation(sampler_), count - 1 - sampler_.below(2), sampler_.below(count),
                      static_cast<int>(sampler_.below(60))};
      const absl::StatusOr<Tensor> value = try_call(step.operation->apply, values[step.a], values[step.b], step.n);
      if (!value.ok() || value->numel() > 64 || value->dim() > 4 || !all(abs(*value) < 10).item<bool>()) continue;
      absl::StrAppend(&listing_, "v", count, to_string(value->shape()), " = ", step.operation->text, " with a = v",
                      step.a, ", b = v", step.b, ", n = ", step.n, "\n");
      values.push_back(*value);
      steps.push_back(step);
    }
    function_ = [steps](Tensors v) {
      for (const Step& step : steps) v.push_back(step.operation->apply(v[step.a], v[step.b], step.n));
      // Every step has a say in the result, though an argument may have none.
      Tensor loose_ends = sum(v[v.size() - 2]);
      for (int64_t i = kArguments; i + 2 < std::ssize(v); ++i) {
        if (std::ranges::count(steps, i, &Step::a) == 0) loose_ends += sum(v[i]);
      }
      return v.back() + sin(loose_ends / 4);
    };
    result_shape_ = values.back().shape();
  }

  AssertionResult add_transform() {
    switch (sampler_.below(12)) {
      case 0:
      case 1:
      case 2: return add_vmap();
      case 3:
      case 4: return add_vjp();
      case 5:
      case 6: return add_jvp();
      case 7: return add_jacobian();
      case 8:
      case 9: return add_jit();
      default: return add_neutral_transform();
    }
  }

  AssertionResult add_vmap() {
    const int64_t size = draw_size(sampler_, width_ <= 3);
    width_ *= size;
    const std::vector<int> positions = draw_positions(sampler_);
    std::array<int, kArguments> dims{};
    std::vector<MapDims> in_dims(kArguments, kUnmapped);
    absl::StrAppend(&listing_, "vmap of ", size);
    for (const int i : positions) {
      dims[i] = static_cast<int>(sampler_.below(std::ssize(shapes_[i]) + 1));
      shapes_[i] = internal::with_dim(shapes_[i], dims[i], size);
      in_dims[i] = dims[i] - sampler_.below(2) * std::ssize(shapes_[i]);
      absl::StrAppend(&listing_, ", v", i, " along ", dims[i]);
    }
    const auto out_dim = static_cast<int>(sampler_.below(std::ssize(result_shape_) + 1));
    result_shape_ = internal::with_dim(result_shape_, out_dim, size);
    VmapOptions options{.in_dims = MapDims(std::vector(1, MapDims(in_dims))), .out_dims = out_dim};
    if (sampler_.below(4) == 0) options.chunk_size = size / 2 + 1;
    absl::StrAppend(&listing_, ", to ", out_dim, options.chunk_size ? ", in chunks\n" : "\n");
    const Function f = std::exchange(function_, vmap(function_, options));

    const Tensors batch = draw_arguments();
    const Tensor all = function_(batch);
    if (all.shape() != result_shape_) return testing::AssertionFailure() << "the shape is " << all.shape();
    // Of a long batch, only a few examples.
    for (int64_t example = size - 1; example >= 0; example -= 1 + size / 4) {
      Tensors x = batch;
      for (const int i : positions) x[i] = select(x[i], dims[i], example);
      if (AssertionResult result = matches(select(all, out_dim, example), f(x)); !result) return result;
    }
    return testing::AssertionSuccess();
  }

  /// A factor for a tangent or a cotangent, which makes it batched or tracked whenever one of the arguments is.
  Function draw_factor() {
    const int64_t position = sampler_.below(2 * kArguments);
    if (position >= kArguments) return [](const Tensors& /*x*/) { return tensor(1.0); };
    absl::StrAppend(&listing_, "with a direction that depends on v", position, ": ");
    return [=](const Tensors& x) { return cos(sum(x[position]) / 4); };
  }

  /// Which arguments move, and how fast.
  struct Motion {
    std::vector<int> positions;
    Tensors directions;
  };

  Motion draw_motion(const char* transform, const std::vector<int>& positions) {
    Motion motion{positions, {}};
    absl::StrAppend(&listing_, transform, " by");
    for (const int i : positions) {
      motion.directions.push_back(sampler_.uniform(shapes_[i], kFloat64, -1, 1));
      absl::StrAppend(&listing_, " v", i);
    }
    listing_ += "\n";
    return motion;
  }

  AssertionResult add_vjp() {
    const Function factor = draw_factor();
    const Motion motion = draw_motion("vjp", draw_positions(sampler_));
    const Tensor weights = sampler_.scatter(sampler_.uniform(result_shape_, kFloat64, -1, 1));
    const Function f = function_;
    const Tensor direction = motion.positions.size() == 1 ? motion.directions[0] : end_to_end(motion.directions);
    function_ = [=](const Tensors& x) {
      const auto of_moving = [&](const Tensors& moving) { return f(replaced(x, motion.positions, moving)); };
      const auto [gradients] = vjp(of_moving, picked(x, motion.positions)).second(weights * factor(x));
      return gradients.size() == 1 ? gradients[0] : end_to_end(gradients);
    };
    result_shape_ = direction.shape();
    return check_slope(
        f, motion, [&](const Tensor& gradient) { return sum(gradient * direction); },
        [&](const Tensors& x, const Tensor& slope) { return sum(slope * weights) * factor(x); });
  }

  AssertionResult add_jvp() {
    const Function factor = draw_factor();
    const Motion motion = draw_motion("jvp", draw_positions(sampler_));
    const Function f = function_;
    function_ = [=](const Tensors& x) {
      const auto of_moving = [&](const Tensors& moving) { return f(replaced(x, motion.positions, moving)); };
      Tensors tangents = motion.directions;
      for (Tensor& tangent : tangents) tangent *= factor(x);
      return jvp(of_moving, std::make_tuple(picked(x, motion.positions)), std::make_tuple(tangents)).second;
    };
    return check_slope(f, motion, std::identity(),
                       [&](const Tensors& x, const Tensor& slope) { return slope * factor(x); });
  }

  AssertionResult add_jacobian() {
    const auto position = static_cast<int>(sampler_.below(kArguments));
    const bool reverse = sampler_.below(2) == 0;
    const int64_t passes = internal::numel_of(reverse ? result_shape_ : shapes_[position]);
    if (width_ * passes > 200 || internal::numel_of(result_shape_) * internal::numel_of(shapes_[position]) > 500)
      return reverse ? add_vjp() : add_jvp();
    width_ *= passes;
    const Motion motion = draw_motion(reverse ? "jacrev" : "jacfwd", {position});
    JacobianOptions options;
    if (sampler_.below(4) == 0) options.chunk_size = passes / 2 + 1;
    const Function f = function_;
    function_ = [=](const Tensors& x) {
      const auto of_one = [&](const Tensor& moving) { return f(replaced(x, {position}, {moving})); };
      return reverse ? jacrev(of_one, options)(x[position]) : jacfwd(of_one, options)(x[position]);
    };
    result_shape_ = internal::joined(result_shape_, shapes_[position]);
    const Tensor& direction = motion.directions[0];
    return check_slope(
        f, motion, [&](const Tensor& jacobian) { return tensordot(jacobian, direction, direction.dim()); },
        [](const Tensors& /*x*/, const Tensor& slope) { return slope; });
  }

  AssertionResult add_jit() {
    const internal::Tuning tuning = with_machine_code(kTunings[sampler_.below(2)]);
    listing_ += tuning.ignores_cost ? "jit with every pass\n" : "jit\n";
    const Function f = std::exchange(function_, internal::jit_with(tuning, function_, draw_arguments()));
    const Tensors x = draw_arguments();
    return matches(function_(x), f(x));
  }

  /// Adds a transform that changes no value.
  AssertionResult add_neutral_transform() {
    const Function f = function_;
    switch (sampler_.below(5)) {
      case 0:
        listing_ += "compile\n";
        function_ = compile(f);
        break;
      case 1:
        listing_ += "checkpoint\n";
        function_ = checkpoint(f);
        break;
      case 2:
        listing_ += "strong_zeros\n";
        function_ = strong_zeros(f);
        break;
      case 3:
        listing_ += "custom_op\n";
        function_ = custom_op("whole", f);
        break;
      default:
        listing_ += "cond\n";
        function_ = [f, position = sampler_.below(kArguments)](const Tensors& x) {
          return cond(is_high(x[position]), [&] { return f(x); }, [&] { return -(-f(x)); });
        };
    }
    const Tensors x = draw_arguments();
    return matches(function_(x), f(x));
  }

  /// Whether `from_derivative(function_(x))` is `from_slope(x, slope)`, where `slope` is that of `f` during `motion`.
  ///
  /// A finite difference is no reference near a kink or a step, or where the curvature is huge. So if it disagrees, it
  /// must first agree with one over a shorter step; if not, the check moves to another point.
  AssertionResult check_slope(const Function& f, const Motion& motion,
                              absl::FunctionRef<Tensor(const Tensor&)> from_derivative,
                              absl::FunctionRef<Tensor(const Tensors&, const Tensor&)> from_slope) {
    constexpr double kStep = 1e-6;
    constexpr double kTolerance = 1e-5;
    for (int attempt = 0; attempt < 10; ++attempt) {
      const Tensors x = draw_arguments();
      const auto after = [&](double time) {
        Tensors moved = picked(x, motion.positions);
        for (size_t i = 0; i < moved.size(); ++i) moved[i] += time * motion.directions[i];
        return f(replaced(x, motion.positions, moved));
      };
      const auto reference = [&](double step) {
        return values_of(from_slope(x, (after(step) - after(-step)) / (2 * step)));
      };
      const Tensor derivative = function_(x);
      if (derivative.shape() != result_shape_)
        return testing::AssertionFailure() << "the shape is " << derivative.shape();
      if (!all(isfinite(derivative)).item<bool>()) return testing::AssertionFailure() << "it is not finite";
      const Numbers expected = reference(kStep);
      AssertionResult result = near(values_of(from_derivative(derivative)), expected, kTolerance);
      if (result || near(reference(kStep / 4), expected, kTolerance / 2)) return result;
    }
    return testing::AssertionFailure() << "finite differences converge nowhere";
  }

  Sampler sampler_;
  Function function_;
  std::array<Shape, kArguments> shapes_;
  Shape result_shape_;
  int64_t width_ = 1;  // How many examples the body sees at once.
  std::string listing_;
};

int64_t setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : otherwise;
}

void check_program(int64_t seed, AssertionResult (RandomProgram::*grow)() = &RandomProgram::grow_and_check) {
  RandomProgram program(seed);
  const auto outcome = try_call([&] { return (program.*grow)(); });
  EXPECT_TRUE(outcome.ok() ? *outcome : testing::AssertionFailure() << outcome.status()) << "seed " << seed << ":\n"
                                                                                         << program.listing();
}

TEST(RandomPrograms, EveryTransformOfAStackAgreesWithItsDefinition) {
  const int64_t first = setting("LAMINA_FIRST_SEED", 0);
  const int64_t count = setting("LAMINA_SEED_COUNT", 400);
  for (int64_t seed = first; seed < first + count; ++seed) check_program(seed);
}

TEST(RandomPrograms, SparseDerivativesAndJetsAgreeWithDenseAndNestedOnes) {
  const int64_t first = setting("LAMINA_FIRST_SEED", 0);
  const int64_t count = setting("LAMINA_SEED_COUNT", 100);
  for (int64_t seed = first; seed < first + count; ++seed) check_program(seed, &RandomProgram::grow_and_scale);
}

TEST(RandomPrograms, ThoseThatOnceFailedAgree) {
  for (const int64_t seed : {6847, 14603, 14802, 17579, 101142}) check_program(seed);
}

}  // namespace
}  // namespace lamina::test
