// Runs every row of the table under every composition of transforms. A derivative is itself a function of tensors, so
// the two checks here, against a loop and against finite differences, apply to it as they do to the operation.
#include <bit>
#include <cmath>
#include <numeric>

#include "support/checks.h"
#include "support/sampler.h"
#include "sweep/subject.h"

namespace lamina::test {
namespace {

bool has(const Subset& subset, size_t position) { return std::ranges::count(subset, position) > 0; }

/// All the non-empty subsets. Where those are too many: the whole, each one alone, and all but each one.
std::vector<Subset> subsets_of(const Subset& whole) {
  std::vector<Subset> subsets;
  for (uint64_t bits = 1; bits < uint64_t{1} << whole.size(); ++bits) {
    const size_t count = std::popcount(bits);
    if (whole.size() > 6 && count > 1 && count + 1 < whole.size()) continue;
    Subset& subset = subsets.emplace_back();
    for (size_t i = 0; i < whole.size(); ++i) {
      if ((bits >> i & 1) != 0) subset.push_back(whole[i]);
    }
  }
  return subsets;
}

Function mapped(const Function& f, size_t arity, const Subset& batched, int dim) {
  std::vector<MapDims> dims(arity, kUnmapped);
  for (const size_t i : batched) dims[i] = dim;
  return vmap(f, {.in_dims = MapDims(std::vector<MapDims>(1, MapDims(dims)))});
}

double inner_product(const Tensors& a, const Tensors& b) {
  double total = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!is_floating(a[i])) continue;
    const Numbers left = values_of(a[i]);
    total = std::inner_product(left.begin(), left.end(), values_of(b[i]).begin(), total);
  }
  return total;
}

/// `scale_a` a + `scale_b` b, computed outside lamina.
Tensor combined(double scale_a, const Tensor& a, double scale_b, const Tensor& b) {
  Numbers values = values_of(a);
  const Numbers others = values_of(b);
  for (size_t i = 0; i < values.size(); ++i) values[i] = scale_a * values[i] + scale_b * others[i];
  return tensor(values, a.shape());
}

/// The arguments of a mapped call, and of each call of the loop that it stands for.
struct Batch {
  Tensors arguments;
  std::vector<Tensors> examples;  ///< Has one even if `size` is 0, to give the shapes.
  Subset batched;
  int dim;
  int64_t size;

  std::string describe() const {
    return std::to_string(size) + " examples along dim " + std::to_string(dim) + " of arguments " +
           testing::PrintToString(batched);
  }

  Tensor joined(const Tensors& pieces, int along) const { return narrow(stack(pieces, along), along, 0, size); }

  /// For each result of `f`, its value for each example.
  std::vector<Tensors> loop(const Function& f) const {
    std::vector<Tensors> columns;
    for (const Tensors& example : examples) {
      const Tensors results = f(example);
      columns.resize(results.size());
      for (size_t i = 0; i < results.size(); ++i) columns[i].push_back(results[i]);
    }
    return columns;
  }
};

class Sweep : public testing::TestWithParam<NamedRow> {
 protected:
  Subject operation() const { return {GetParam().row->function, GetParam().row->inputs}; }

  Tensor draw(const Input& input) { return test::draw(sampler_, input); }

  Tensors draw(const std::vector<Input>& inputs) {
    Tensors tensors;
    tensors.reserve(inputs.size());
    for (const Input& input : inputs) tensors.push_back(draw(input));
    return tensors;
  }

  Tensors draw_like(Tensors tensors) {
    for (Tensor& x : tensors) x = is_floating(x) ? sampler_.uniform(x.shape(), x.dtype(), -1, 1) : zeros_like(x);
    return tensors;
  }

  /// From the arguments and weights to one result: the weighted sum of all the floating ones.
  Subject weighted_sum(const Subject& subject) {
    const auto f = [subject](const Tensors& all) {
      size_t next = subject.inputs.size();
      Tensor total = zeros({}, kFloat64);
      for (const Tensor& y : subject.f(picked(all, first_positions(next)))) {
        if (is_floating(y)) total += sum(y * all[next++]);
      }
      return Tensors{total};
    };
    return {f, with_weights(subject)};
  }

  /// A shared result's cotangents are added up in that result's dtype, so the narrowest one sets the rounding.
  DType narrowest_result() {
    const Tensors results = operation().f(draw(operation().inputs));
    return std::ranges::count(results, kFloat32, &Tensor::dtype) > 0 ? kFloat32 : kFloat64;
  }

  /// The gradient of the one result of `scalar` by the `tracked` arguments.
  static Function gradient(const Function& scalar, const Subset& tracked) {
    return [=](const Tensors& all) {
      return grad([&](const Tensors& chosen) { return scalar(replaced(all, tracked, chosen))[0]; })(
          picked(all, tracked));
    };
  }

  Batch draw_batch(const std::vector<Input>& inputs, const Subset& batched, int dim, int64_t size) {
    Batch batch{draw(inputs), {}, batched, dim, size};
    batch.examples.resize(std::max<int64_t>(size, 1), batch.arguments);
    for (const size_t i : batched) {
      Tensors pieces;
      pieces.reserve(batch.examples.size());
      for (Tensors& example : batch.examples) pieces.push_back(example[i] = draw(inputs[i]));
      batch.arguments[i] = batch.joined(pieces, dim);
    }
    return batch;
  }

  /// Every subset of the arguments batched, in every way.
  std::vector<Batch> draw_batches(const std::vector<Input>& inputs) {
    std::vector<Batch> batches;
    for (const Subset& batched : subsets_of(first_positions(inputs.size()))) {
      for (const int dim : {0, -1}) {
        for (const int64_t size : {0, 1, 3}) batches.push_back(draw_batch(inputs, batched, dim, size));
        Batch strided = draw_batch(inputs, batched, dim, 3);
        for (Tensor& x : strided.arguments) x = sampler_.scatter(x);
        batches.push_back(std::move(strided));
      }
    }
    return batches;
  }

  void check_against_loop(const Subject& subject) {
    for (const Batch& batch : draw_batches(subject.inputs)) {
      SCOPED_TRACE(batch.describe());
      Tensors expected;
      for (const Tensors& column : batch.loop(subject.f)) expected.push_back(batch.joined(column, 0));
      const Function f = mapped(subject.f, subject.inputs.size(), batch.batched, batch.dim);
      ASSERT_TRUE(same_outcome(f(batch.arguments), expected));
    }
  }

  /// Both modes, by every subset of the floating arguments, since a rule may save less when it is asked for less.
  void check_against_differences(const Subject& subject) {
    constexpr double kStep = 1e-6;
    constexpr double kTolerance = 1e-6;
    for (const Subset& tracked : subsets_of(floating_positions(subject.inputs))) {
      SCOPED_TRACE("by arguments " + testing::PrintToString(tracked));
      const Tensors arguments = draw(subject.inputs);
      const Function f = restricted(subject.f, arguments, tracked);
      const Tensors x = picked(arguments, tracked);
      const Tensors direction = draw_like(x);
      const auto moved = [&](double step) {
        Tensors point = x;
        for (size_t i = 0; i < x.size(); ++i) point[i] = combined(1, x[i], step, direction[i]);
        return f(point);
      };

      const auto [y, tangents] = jvp(f, std::make_tuple(x), std::make_tuple(direction));
      ASSERT_TRUE(same_outcome(y, f(x)));
      const Tensors ahead = moved(kStep);
      const Tensors behind = moved(-kStep);
      Tensors slopes = tangents;
      for (size_t i = 0; i < y.size(); ++i) {
        ASSERT_EQ(tangents[i].shape(), y[i].shape());
        ASSERT_EQ(tangents[i].dtype(), y[i].dtype());
        if (GetParam().row->derivative == kByDefinition || !is_floating(y[i])) continue;
        slopes[i] = combined(0.5 / kStep, ahead[i], -0.5 / kStep, behind[i]);
        ASSERT_TRUE(near(values_of(tangents[i]), values_of(slopes[i]), kTolerance)) << "jvp of result " << i;
      }

      const auto [value, pullback] = vjp(f, x);
      ASSERT_TRUE(same_outcome(value, y));
      const Tensors cotangents = draw_like(y);
      const Tensors gradients = std::get<0>(pullback(cotangents));
      for (size_t i = 0; i < x.size(); ++i) ASSERT_EQ(gradients[i].shape(), x[i].shape());
      ASSERT_TRUE(near({inner_product(gradients, direction)}, {inner_product(cotangents, slopes)}, kTolerance))
          << "vjp";
    }
  }

  /// Also with a NaN or an infinity in each floating argument in turn.
  void check_compiled(const Function& f, const Tensors& arguments) {
    ASSERT_TRUE(compiles_faithfully(f, arguments));
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!is_floating(arguments[i]) || arguments[i].numel() == 0) continue;
      Numbers values = values_of(arguments[i]);
      values[sampler_.below(std::ssize(values))] = std::array{NAN, INFINITY, -INFINITY}[sampler_.below(3)];
      ASSERT_TRUE(compiles_faithfully(
          f, replaced(arguments, {i}, {tensor(values, arguments[i].shape()).to(arguments[i].dtype())})));
    }
  }

  /// `subject` with its function staged.
  Subject jitted(const Subject& subject) {
    return {internal::jit_with(with_machine_code(kTunings[sampler_.below(2)]), subject.f, draw(subject.inputs)),
            subject.inputs};
  }

  /// That `jit` changes nothing, either inside `transform` or around it, for a batch of some of the arguments.
  void check_jitted(const std::function<Subject(const Subject&)>& transform) {
    const Subject plain = transform(operation());
    const Subject inside = transform(jitted(operation()));
    const Tensors arguments = draw(plain.inputs);
    ASSERT_TRUE(same_outcome(inside.f(arguments), plain.f(arguments))) << "with jit innermost";

    const std::vector<Subset> subsets = subsets_of(first_positions(plain.inputs.size()));
    Batch batch =
        draw_batch(plain.inputs, subsets[sampler_.below(std::ssize(subsets))], -static_cast<int>(sampler_.below(2)), 5);
    SCOPED_TRACE(batch.describe());
    for (Tensor& x : batch.arguments) x = sampler_.scatter(x);
    const auto over_batch = [&](const Function& f) { return mapped(f, arguments.size(), batch.batched, batch.dim); };
    const Tensors expected = over_batch(plain.f)(batch.arguments);
    ASSERT_TRUE(same_outcome(over_batch(inside.f)(batch.arguments), expected)) << "with jit innermost";
    const Function outside =
        internal::jit_with(with_machine_code(kTunings[sampler_.below(2)]), over_batch(plain.f), batch.arguments);
    ASSERT_TRUE(same_outcome(outside(batch.arguments), expected)) << "with jit outermost";
  }

  /// For a batch of all the arguments, and of all but the first.
  void check_compiled_batches(const Subject& subject, const Function& afterwards = std::identity()) {
    const Subset all = first_positions(subject.inputs.size());
    for (const Subset& batched : {all, Subset(all.begin() + (all.size() > 1 ? 1 : 0), all.end())}) {
      const int dim = -static_cast<int>(sampler_.below(2));
      Batch batch = draw_batch(subject.inputs, batched, dim, 5);
      for (Tensor& x : batch.arguments) x = sampler_.scatter(x);
      const Function f = mapped(subject.f, all.size(), batched, dim);
      check_compiled([&](const Tensors& x) { return afterwards(f(x)); }, batch.arguments);
    }
  }

  Sampler sampler_{GetParam().name};
};

/// For the rows that have a floating argument.
class DerivativeSweep : public Sweep {};

TEST_P(Sweep, VmapMatchesALoop) { check_against_loop(operation()); }

TEST_P(Sweep, NestedVmapMatchesNestedLoops) {
  const auto [f, inputs] = operation();
  const std::vector<Subset> subsets = subsets_of(first_positions(inputs.size()));
  for (const Subset& inner : subsets) {
    for (const Subset& outer : subsets) {
      SCOPED_TRACE("inner " + testing::PrintToString(inner) + ", outer " + testing::PrintToString(outer));
      const Batch shared = draw_batch(inputs, inner, -1, 3);
      Batch batch{shared.arguments, {}, outer, 0, 2};
      std::vector<Tensors> expected;
      for (int64_t row = 0; row < batch.size; ++row) {
        Batch own = draw_batch(inputs, inner, -1, 3);
        batch.examples.push_back(replaced(shared.arguments, outer, picked(own.arguments, outer)));
        for (int64_t i = 0; i < own.size; ++i) {
          own.examples[i] = replaced(shared.examples[i], outer, picked(own.examples[i], outer));
        }
        Tensors& results = expected.emplace_back();
        for (const Tensors& column : own.loop(f)) results.push_back(stack(column));
      }
      for (const size_t i : outer) batch.arguments[i] = stack({batch.examples[0][i], batch.examples[1][i]});
      for (size_t i = 0; i < expected[0].size(); ++i) expected[0][i] = stack({expected[0][i], expected[1][i]});
      const Function nested = mapped(mapped(f, inputs.size(), inner, -1), inputs.size(), outer, 0);
      ASSERT_TRUE(same_outcome(nested(batch.arguments), expected[0]));
    }
  }
}

TEST_P(DerivativeSweep, VmapOfGradMatchesALoop) {
  const Subject scalar = weighted_sum(operation());
  check_against_loop({gradient(scalar.f, floating_positions(operation().inputs)), scalar.inputs});
}

TEST_P(DerivativeSweep, VmapOfJvpMatchesALoop) { check_against_loop(forward(operation())); }

TEST_P(DerivativeSweep, GradOfVmapMatchesALoop) {
  const Subject scalar = weighted_sum(operation());
  const Subset tracked = floating_positions(operation().inputs);
  const DType precision = narrowest_result();
  for (const Batch& batch : draw_batches(scalar.inputs)) {
    SCOPED_TRACE(batch.describe());
    const std::vector<Tensors> columns = batch.loop(gradient(scalar.f, tracked));
    Tensors expected;
    for (size_t i = 0; i < tracked.size(); ++i) {
      Tensor total = zeros_like(columns[i][0]);
      for (int64_t example = 0; example < batch.size; ++example) total = combined(1, total, 1, columns[i][example]);
      expected.push_back(has(batch.batched, tracked[i]) ? batch.joined(columns[i], batch.dim) : total);
    }
    const Function each = mapped(scalar.f, scalar.inputs.size(), batch.batched, batch.dim);
    const Function total = [&](const Tensors& all) { return Tensors{sum(each(all)[0])}; };
    const Tensors actual = gradient(total, tracked)(batch.arguments);
    ASSERT_TRUE(same_outcome(converted(actual, precision), converted(expected, precision)));
  }
}

TEST_P(DerivativeSweep, BothModesMatchFiniteDifferences) { check_against_differences(operation()); }

TEST_P(DerivativeSweep, BothModesOverVjpMatchFiniteDifferences) { check_against_differences(reverse(operation())); }

TEST_P(DerivativeSweep, BothModesOverJvpMatchFiniteDifferences) { check_against_differences(forward(operation())); }

TEST_P(DerivativeSweep, GradientsHaveTheDtypeOfTheirArgument) {
  const Subject subject = reverse(operation());
  const Subset tracked = floating_positions(operation().inputs);
  for (const Subset& narrowed : subsets_of(tracked)) {
    Tensors arguments = draw(subject.inputs);
    arguments = replaced(arguments, narrowed, converted(picked(arguments, narrowed), kFloat32));
    const Tensors gradients = subject.f(arguments);
    for (size_t i = 0; i < tracked.size(); ++i) ASSERT_EQ(gradients[i].dtype(), arguments[tracked[i]].dtype());
  }
}

TEST_P(Sweep, CompiledMatchesEager) {
  check_compiled(operation().f, draw(operation().inputs));
  check_compiled_batches(operation());
}

TEST_P(DerivativeSweep, CompiledDerivativesMatchEager) {
  check_compiled_batches(forward(operation()));
  check_compiled_batches(reverse(reverse(operation())));
  // What users do with per-sample gradients: norms, a weighted sum and inner products.
  check_compiled_batches(reverse(operation()), [](const Tensors& gradients) {
    Tensors results;
    for (const Tensor& gradient : gradients) {
      const Tensor rows = reshape(gradient, {gradient.size(0), gradient.numel() / gradient.size(0)});
      const Tensor squares = sum(square(rows), 1);
      results.insert(results.end(),
                     {squares, tensordot(rsqrt(1 + squares), gradient, 1), matmul(rows, transpose(rows, 0, 1))});
    }
    return results;
  });
}

TEST_P(Sweep, JittedMatchesEager) {
  ASSERT_TRUE(jits_faithfully(operation().f, draw(operation().inputs)));
  check_jitted(std::identity());
  check_against_loop(jitted(operation()));
}

TEST_P(DerivativeSweep, JittedDerivativesMatchEager) {
  check_jitted([](const Subject& subject) { return forward(subject); });
  check_jitted(reverse);
  check_jitted([](const Subject& subject) { return forward(reverse(subject)); });
  check_jitted([](const Subject& subject) { return reverse(forward(subject)); });
  check_jitted([](const Subject& subject) { return reverse(reverse(subject)); });
}

TEST_P(DerivativeSweep, GradOfVmapOfJittedMatchesEager) {
  const Subject plain = weighted_sum(operation());
  const Subset all = first_positions(plain.inputs.size());
  const Subset batched(all.begin() + 1, all.end());
  if (batched.empty()) return;
  const Tensors arguments = draw_batch(plain.inputs, batched, 0, 3).arguments;
  const auto gradients = [&](const Subject& scalar) {
    const Function total = [&](const Tensors& x) {
      return Tensors{sum(mapped(scalar.f, all.size(), batched, 0)(x)[0])};
    };
    return converted(gradient(total, floating_positions(operation().inputs))(arguments), narrowest_result());
  };
  ASSERT_TRUE(same_outcome(gradients(weighted_sum(jitted(operation()))), gradients(plain)));
}

TEST_P(DerivativeSweep, CheckpointChangesNoDerivative) {
  const Subject kept = operation();
  const Subject recomputed{checkpoint(kept.f), kept.inputs};
  const Subject expected = forward(reverse(kept));
  const Subset all = first_positions(expected.inputs.size());
  const Tensors batch = draw_batch(expected.inputs, all, 0, 3).arguments;
  ASSERT_TRUE(same_outcome(mapped(forward(reverse(recomputed)).f, all.size(), all, 0)(batch),
                           mapped(expected.f, all.size(), all, 0)(batch)));
}

TEST_P(Sweep, EvalShapeGivesTheTypesOfTheResults) {
  const Tensors arguments = draw(operation().inputs);
  const Tensors expected = operation().f(arguments);
  const Tensors types = eval_shape(operation().f, arguments);
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(types[i].shape(), expected[i].shape());
    ASSERT_EQ(types[i].dtype(), expected[i].dtype());
  }
}

TEST_P(DerivativeSweep, AnomalyModeRaisesNoFalseAlarm) {
  for (const Subject& subject : {reverse(operation()), forward(operation())}) {
    const Tensors arguments = draw(subject.inputs);
    const Tensors expected = subject.f(arguments);
    const AnomalyMode mode;
    ASSERT_TRUE(same_outcome(subject.f(arguments), expected));
  }
}

INSTANTIATE_TEST_SUITE_P(, Sweep, testing::ValuesIn(named_rows(false)), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, DerivativeSweep, testing::ValuesIn(named_rows(true)), testing::PrintToStringParamName());

TEST(SweepTable, ListsTheOperationsOfEveryFile) {
  for (const char* name : {"sin", "reshape", "sum", "matmul", "cross_entropy", "randn"}) {
    EXPECT_TRUE(row_names().contains(name)) << name;
  }
}

}  // namespace
}  // namespace lamina::test
