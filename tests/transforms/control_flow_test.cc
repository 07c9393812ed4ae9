#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <sstream>

#include "support/checks.h"

namespace lamina::test {
namespace {

Tensor root_or_negate(const Tensor& x) { return cond(x > 0, sqrt, neg, x); }

Tensor doubled_to_ten(const Tensor& x) {
  return while_loop([](const Tensor& y) { return y < 10; }, [](const Tensor& y) { return 2 * y; }, x);
}

TEST(Cond, GivesEachExampleItsOwnBranchAndNoNaN) {
  const Tensor x = tensor({-1.0, 4.0});
  const auto capturing = [](const Tensor& v) { return cond(v > 0, [&] { return sqrt(v); }, [&] { return -v; }); };
  const AnomalyMode no_nan_anywhere;
  for (const auto& f : {std::function(root_or_negate), std::function<Tensor(const Tensor&)>(capturing)}) {
    EXPECT_TRUE(holds(vmap(f)(x), {2}, {1, 2}));
    EXPECT_TRUE(holds(vmap(grad(f))(x), {2}, {-1, 0.25}));
    EXPECT_TRUE(holds(grad(vmap(f))(x), {2}, {-1, 0.25}));
    EXPECT_TRUE(holds(vmap(jacfwd(f))(x), {2}, {-1, 0.25}));
    EXPECT_TRUE(holds(vmap(grad(grad(f)))(x), {2}, {0, -1.0 / 32}));
  }
}

TEST(Cond, ASharedWeightGetsNoNaNFromTheOtherBranch) {
  const auto f = [](const Tensor& w, const Tensor& x) {
    return cond(x > 0, [&] { return w * sqrt(x); }, [&] { return w * w; });
  };
  const VmapOptions over_x{.in_dims = {kUnmapped, 0}};
  EXPECT_TRUE(holds(grad(vmap(f, over_x))(tensor(3.0), tensor({-1.0, 4.0, 9.0})), {}, {6 + 2 + 3}));
  EXPECT_TRUE(holds(vmap(grad(f), over_x)(tensor(3.0), tensor({-1.0, 4.0, 9.0})), {3}, {6, 2, 3}));
}

TEST(Cond, OnlyItsOwnExamplesCanFailABranch) {
  const auto f = [](const Tensor& a, const Tensor& n) {
    const auto risky = [&] { return linalg::solve(a, ones({2}, kFloat64))[floor_divide(1, n)]; };
    return cond(n > 0, risky, [] { return tensor(7.0); });
  };
  const Tensor matrices = stack({zeros({2, 2}, kFloat64), 2 * eye(2, kFloat64)});
  EXPECT_TRUE(holds(vmap(f)(matrices, tensor({0, 1})), {2}, {7, 0.5}));
  EXPECT_ERROR(vmap(f)(matrices, tensor({1, 0})), "singular");
}

TEST(Cond, RunsOneBranchWhenAllExamplesAgree) {
  int calls = 0;
  const auto counted = [&](const Tensor& x) { return ++calls, x; };
  const auto f = vmap([&](const Tensor& x) { return cond(x > 0, sqrt, counted, x); });
  EXPECT_TRUE(holds(f(tensor({1.0, 4.0})), {2}, {1, 2}));
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(f(zeros({0})).shape(), Shape{0});
}

TEST(Cond, RefusesBranchesThatCannotBeMerged) {
  const auto mapped = [](auto on_true, auto on_false) {
    return vmap([=](const Tensor& x) { return cond(x > 0, on_true, on_false, x); })(tensor({-1.0, 1.0}));
  };
  const auto same = [](const Tensor& x) { return x; };
  EXPECT_ERROR(mapped(same, [](const Tensor& x) { return stack({x, x}); }),
               "cond: the result of on_true is float64 of shape []");
  EXPECT_ERROR(mapped(same, [](const Tensor& x) { return x.to(kFloat32); }), "float32");
  EXPECT_ERROR(
      mapped([](const Tensor& x) { return std::vector{x, x}; }, [](const Tensor& x) { return std::vector{x}; }),
      "same structure");
  EXPECT_ERROR(mapped([](const Tensor& x) { return std::pair(x, 1); }, [](const Tensor& x) { return std::pair(x, 2); }),
               "not a tensor");
  EXPECT_ERROR(cond(tensor(1.0), same, same, tensor(1.0)), "cond: the predicate must be one bool");
  EXPECT_ERROR(cond(tensor({true, false}), same, same, tensor(1.0)), "where");
  EXPECT_FALSE(current_level());
}

TEST(Cond, ComparesEveryKindOfPlainField) {
  const auto expect_compared = [](const auto& a, const auto& b) {
    const auto merged = [&](const auto& other) {
      return vmap([&](const Tensor& x) {
        return cond(x > 0, [&] { return std::pair(x, a); }, [&] { return std::pair(-x, other); }).first;
      })(tensor({1.0, -2.0}));
    };
    EXPECT_TRUE(holds(merged(a), {2}, {1, 2}));
    EXPECT_ERROR(merged(b), "not a tensor");
  };
  using Table = std::map<std::string_view, int>;
  expect_compared(Reduction(kSum), Reduction(kMean));
  expect_compared(Shape{2, 3}, Shape{2, 4});
  expect_compared(Operand(0.5), Operand(1.5));
  expect_compared(std::vector{"a"}, std::vector{"b"});
  expect_compared(Table{{"a", 1}}, Table{{"b", 1}});
}

TEST(Cond, ATensorStoredFromABranchCannotBeUsedAfterIt) {
  const auto f = [](const Tensor& x) {
    Tensor stored;
    cond(x > 0, [&] { stored = sqrt(x); }, [] {});
    return stored + 1;
  };
  EXPECT_ERROR(vmap(f)(tensor({-1.0, 1.0})), "escaped from a call of cond");
}

TEST(Cond, IsInvisibleToIntrospection) {
  const auto inspect = [](const Tensor& x) {
    const Tensor y = 2 * x;
    EXPECT_EQ(current_level(), 2);
    EXPECT_EQ(interpreter_stack().size(), 2);
    EXPECT_EQ(layers(y), (std::vector<TensorLayer>{{LayerKind::kGradTracking, 2}, {LayerKind::kBatched, 1, 0}}));
    return y;
  };
  vmap(grad([&](const Tensor& x) { return cond(x > 0, inspect, inspect, x); }))(tensor({-1.0, 1.0}));
}

TEST(Cond, APullbackWithBranchesIsRefusedInsideAnother) {
  const auto f = [](const Tensor& x) {
    const auto pullback = vjp(root_or_negate, x).second;
    return cond(x > 2, [&] { return std::get<0>(pullback(x)); }, [&] { return x; });
  };
  EXPECT_ERROR(vmap(f)(tensor({-1.0, 1.0, 4.0})), "Call vjp there too");
}

TEST(Cond, RandomNumbersDoNotDependOnTheChunks) {
  const auto f = [](const Tensor& x) {
    const Tensor branch = cond(x > 1, [] { return rand({}) + rand({}); }, [] { return rand({}); });
    const Tensor loop =
        while_loop([](const Tensor& y) { return y < 3; }, [](const Tensor& y) { return y + rand({}); }, x);
    return stack({branch, loop, rand({})});
  };
  const auto run = [&](int64_t chunk_size) {
    manual_seed(1);
    return vmap(f, {.randomness = kDifferent, .chunk_size = chunk_size})(arange(5, kFloat32));
  };
  EXPECT_TRUE(matches(run(1), run(5)));
  EXPECT_TRUE(matches(run(2), run(5)));
  const Numbers last = values_of(run(5)[{Slice(), 2}]);
  EXPECT_EQ(std::set(last.begin(), last.end()).size(), 5);
}

TEST(WhileLoop, EachExampleLeavesInItsOwnTime) {
  const Tensor x = tensor({3.0, 6.0});
  EXPECT_TRUE(holds(vmap(doubled_to_ten)(x), {2}, {12, 12}));
  EXPECT_TRUE(holds(vmap(grad(doubled_to_ten))(x), {2}, {4, 2}));
  EXPECT_TRUE(holds(grad(vmap(doubled_to_ten))(x), {2}, {4, 2}));
  EXPECT_TRUE(holds(vmap(jacfwd(doubled_to_ten))(x), {2}, {4, 2}));
}

TEST(WhileLoop, AnExampleThatHasLeftReadsNoIndex) {
  const auto sum_until_negative = [](const Tensor& row) {
    using State = std::pair<Tensor, Tensor>;
    const auto more = [&](const State& s) {
      return cond(s.first < 3, [&] { return row[s.first] > 0; }, [] { return tensor(false); });
    };
    const auto add = [&](const State& s) { return State(s.first + 1, s.second + log(row[s.first])); };
    return while_loop(more, add, State(tensor(0), tensor(0.0))).second;
  };
  const Tensor rows = tensor({{1.0, 2, 4}, {2, -1, 5}, {-1, 0, 0}});
  EXPECT_TRUE(holds(vmap(grad(sum_until_negative))(rows), {3, 3}, {1, 0.5, 0.25, 0.5, 0, 0, 0, 0, 0}));
}

TEST(WhileLoop, StopsAtItsLimit) {
  const auto limited = [](LoopOptions options) {
    return vmap([=](const Tensor& x) {
      return while_loop([](const Tensor& y) { return y < 10; }, [](const Tensor& y) { return 2 * y; }, x, options);
    })(tensor({3.0, 0.5}));
  };
  EXPECT_ERROR(limited({.max_iterations = 2}),
               "while_loop: not finished after the limit of 2 iterations. Look for NaN, or raise max_iterations. "
               "(example 1 at level 1)");
  EXPECT_TRUE(holds(limited({.max_iterations = 2, .stop_at_limit = true}), {2}, {12, 2}));
  EXPECT_TRUE(holds(limited({.max_iterations = 5}), {2}, {12, 16}));
  EXPECT_ERROR(limited({.max_iterations = -1}), "negative");
}

TEST(WhileLoop, GivesUpOnNaNByDefault) {
  const auto not_small = [](const Tensor& y) { return logical_not(y < 1); };
  EXPECT_ERROR(while_loop(not_small, sqrt, tensor(NAN)), "limit of 10000 iterations. Look for NaN");
}

TEST(WhileLoop, RefusesAStateThatChangesItsForm) {
  const auto small = [](const Tensor& y) { return sum(y) < 10; };
  EXPECT_ERROR(while_loop(
                   small, [](const Tensor& y) { return cat({y, y}); }, ones({1})),
               "the next state is float32 of shape [2]");
  using Counted = std::pair<Tensor, int>;
  const auto counting = [&](const Tensor& x) {
    return while_loop([&](const Counted& s) { return small(s.first); },
                      [](const Counted& s) { return Counted(2 * s.first, s.second + 1); }, Counted(x, 0));
  };
  EXPECT_EQ(counting(tensor(3.0)).second, 2);
  EXPECT_ERROR(vmap(counting)(tensor({3.0, 6.0})), "not a tensor");
}

TEST(Scan, CarriesAndStacksTrees) {
  const auto step = [](const Tensor& total, const std::pair<Tensor, Tensor>& x) {
    return std::pair(total + x.first, std::vector{total * x.second, total});
  };
  const std::pair xs(tensor({1.0, 2, 3}), tensor({{1.0, 2}, {3, 4}, {5, 6}}));
  const auto [total, ys] = scan(step, tensor(1.0), xs);
  EXPECT_TRUE(holds(total, {}, {7}));
  EXPECT_TRUE(holds(ys[0], {3, 2}, {1, 2, 6, 8, 20, 24}));
  EXPECT_TRUE(holds(scan(step, tensor(1.0), xs, {.reverse = true}).second[1], {3}, {6, 4, 1}));

  const auto [same, none] = scan(step, tensor(1.0), std::pair(zeros({0}, kFloat64), zeros({0, 2}, kFloat64)));
  EXPECT_TRUE(holds(same, {}, {1}));
  EXPECT_TRUE(holds(none[0], {0, 2}, {}));
  EXPECT_ERROR(scan(step, tensor(1.0), std::pair(zeros({2}), zeros({3}))), "scan: ");
}

TEST(Scan, RefusesResultsThatCannotBeStacked) {
  int steps = 0;
  const auto numbered = [&](const Tensor& h, const Tensor& x) { return std::pair(h, std::pair(x, ++steps)); };
  EXPECT_ERROR(scan(numbered, zeros({}), ones({2})), "scan: a later step's result and the first differ in a field");
  const auto renamed = [&](const Tensor& h, const Tensor& x) { return std::pair(h, std::map{std::pair(++steps, x)}); };
  EXPECT_ERROR(scan(renamed, zeros({}), ones({2})), "must have the same structure");
}

TEST(Scan, StacksTheOldCarryIfTheStepRefersToIt) {
  const auto step = [](const Tensor& h, const Tensor& x) { return std::pair<Tensor, const Tensor&>(h + x, h); };
  EXPECT_TRUE(holds(scan(step, zeros({}), ones({3})).second, {3}, {0, 1, 2}));
}

TEST(Scan, DifferentiatesAHundredThousandStepsInLinearMemory) {
  const auto peak_bytes = [](int64_t steps) {
    const auto step = [](const Tensor& h, const Tensor& x) { return std::pair(h + square(x), h); };
    const auto f = [&](const Tensor& xs) { return sum(scan(step, tensor(0.0), xs).second); };
    const Tensor xs = ones({steps}, kFloat64);
    Tensor gradient;
    const size_t peak = peak_bytes_of([&] { gradient = grad(f)(xs); });
    EXPECT_TRUE(matches(gradient, 2 * arange(steps - 1, -1, -1, kFloat64)));
    return peak;
  };
  EXPECT_LE(peak_bytes(100'000), 11 * peak_bytes(10'000));
}

TEST(Check, NamesTheFirstFailingExampleAtEachLevel) {
  const auto positive = [](const Tensor& scale) {
    check(scale > 0, "scale must be positive");
    return sum(scale);
  };
  EXPECT_TRUE(holds(vmap(grad(positive))(tensor({1.0, 2.0})), {2}, {1, 1}));
  EXPECT_ERROR(positive(tensor(-1.0)), "check: scale must be positive");
  EXPECT_ERROR(vmap(positive)(tensor({1.0, -2.0})), "check: scale must be positive (example 1 at level 1)");
  const Tensor grid = tensor({{1.0, 1, 1}, {1, 1, -1}});
  EXPECT_ERROR(vmap(vmap(positive))(grid), "(example 1 at level 1, example 2 at level 2)");
  EXPECT_ERROR(grad(vmap(vmap(positive), {.in_dims = 1, .chunk_size = 2}))(grid),
               "(example 2 at level 2, example 1 at level 3)");
  EXPECT_ERROR(vmap(jacfwd(positive))(grid), "(example 1 at level 1, element [2])");
  EXPECT_ERROR(vmap(custom_op("checked", positive))(tensor({1.0, 1.0, -2.0})), "(example 2 at level 1)");
  EXPECT_ERROR(check(tensor(1), "text"), "must be bool");
}

TEST(Check, InsideABranchSeesOnlyItsExamplesByTheirOwnNumbers) {
  const auto f = [](const Tensor& x) {
    cond(x > 0, [&] { cond(x > 2, [&] { check(x < 5, "too large"); }, [] {}); }, [] {});
  };
  vmap(f)(tensor({-9.0, 1.0, 3.0}));
  EXPECT_ERROR(vmap(vmap(f))(tensor({{-9.0, 1, 3}, {3, -1, 7}})),
               "too large (example 1 at level 1, example 2 at level 2)");
}

TEST(DebugPrint, ShowsEveryExample) {
  std::ostringstream out;
  const auto show = [&](const Tensor& x) { return debug_print("x", x, out), x; };
  vmap(grad([&](const Tensor& x) { return cond(x > 0, show, neg, x); }))(tensor({1.5, -1.0, 2.5}));
  show(tensor(1));
  EXPECT_EQ(out.str(),
            "x (example 0 at level 1): tensor(1.5, dtype=float64)\n"
            "x (example 2 at level 1): tensor(2.5, dtype=float64)\n"
            "x: tensor(1, dtype=int64)\n");
}

Tensor masked_root(const Tensor& x) { return sum(where(x > 0, sqrt(x), 0)); }

TEST(Anomaly, NamesTheFirstOperationToProduceNaN) {
  {
    const AnomalyMode mode;
    EXPECT_ERROR(vmap(grad(masked_root))(tensor({1.0, -1.0})), "sqrt: this operation produced NaN");
    EXPECT_ERROR(grad(masked_root)(tensor(0.0)), "grad: the derivative of sqrt produced NaN");
    EXPECT_ERROR(jacfwd(sqrt)(tensor({0.0, 1.0})), "the derivative of sqrt produced NaN");
    EXPECT_ERROR(softmax(full({2}, -INFINITY), 0), "softmax: ");
    EXPECT_TRUE(holds(tensor({NAN}) + 1, {1}, {NAN}));
  }
  EXPECT_TRUE(holds(sqrt(tensor(-1.0)), {}, {NAN}));
}

TEST(StrongZeros, AreOptIn) {
  const Tensor x = tensor({-1.0, 0.0, 4.0});
  EXPECT_TRUE(holds(grad(masked_root)(x), {3}, {NAN, NAN, 0.25}));
  EXPECT_TRUE(holds(grad(strong_zeros(masked_root))(x), {3}, {0, 0, 0.25}));
  EXPECT_TRUE(holds(grad(strong_zeros(vmap(masked_root)))(x), {3}, {0, 0, 0.25}));
  EXPECT_TRUE(holds(vmap(grad(grad(strong_zeros(masked_root))))(x), {3}, {0, 0, -1.0 / 32}));
  EXPECT_TRUE(holds(jacfwd(strong_zeros(sqrt))(tensor({0.0, 4.0})), {2, 2}, {INFINITY, 0, 0, 0.25}));
}

TEST(StrongZeros, KeepTheCurvatureWhereACotangentIsZeroByChance) {
  const auto f = strong_zeros([](const Tensor& x) { return square(exp(x) - 1); });
  EXPECT_TRUE(holds(grad(grad(f))(tensor(0.0)), {}, {2}));
}

TEST(StrongZeros, CoverProductsAndRows) {
  const Tensor rows = tensor({{1.0, 2.0}, {NAN, INFINITY}});
  const auto first_row = [&](const Tensor& w, const Tensor& data) {
    return softmax(layer_norm(matmul(data, w), 2, {}, {}, 1.0), 1)[{0, 0}];
  };
  const Tensor w = tensor({{1.0, 0.5}, {0.2, 0.3}});
  EXPECT_TRUE(matches(grad(strong_zeros(first_row))(w, rows), grad(first_row)(w, narrow(rows, 0, 0, 1))));
}

TEST(EvalShape, GivesShapesAndDtypesWithoutComputing) {
  const auto loss = [](const Tensor& w, const Tensor& x, const Tensor& label) {
    check(label >= 0, "labels");
    const Tensor h = while_loop([](const Tensor& y) { return sum(y) < 1; }, exp, root_or_negate(sum(x)) * x);
    return cross_entropy(matmul(w, h) + randn({10}), label);
  };
  const auto per_sample = vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}, .randomness = kDifferent});
  Tensor result;
  const size_t peak = peak_bytes_of([&] {
    result = eval_shape(per_sample, meta_tensor({10, 1'000'000}, kFloat64), meta_tensor({1000, 1'000'000}),
                        zeros({1000}, kInt64));
  });
  EXPECT_LT(peak, 100'000);
  EXPECT_EQ(to_string(result), "tensor(..., shape=[1000, 10, 1000000], dtype=float64, device=meta)");
  EXPECT_EQ(result.device(), kMeta);
  EXPECT_ERROR(sum(result).item<double>(), "item: a tensor on the meta device");
  EXPECT_ERROR(result.to(kCpu), "no elements");
  EXPECT_ERROR(eval_shape([](const Tensor& x) { return matmul(x, x); }, zeros({2, 3})), "matmul: ");
}

TEST(EvalShape, DrawsNoRandomNumbers) {
  manual_seed(3);
  const Tensor expected = rand({2});
  manual_seed(3);
  EXPECT_EQ(eval_shape([] { return randn({1'000'000, 1'000'000}); }).device(), kMeta);
  EXPECT_TRUE(matches(rand({2}), expected));
}

}  // namespace
}  // namespace lamina::test
