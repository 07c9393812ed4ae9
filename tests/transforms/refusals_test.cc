// Calls that would run, but not as their writer meant, are refused with the cure in the message.
#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

TEST(ReadingAValue, IsRefusedWhereItWouldDropADerivative) {
  const auto by_item = [](const Tensor& x) { return x * x.item<double>(); };
  EXPECT_ERROR(grad(by_item)(tensor(3.0)), "detach(x).item<double>()");
  EXPECT_ERROR(jvp(by_item, std::make_tuple(tensor(3.0)), std::make_tuple(tensor(1.0))), "detach(x).item<double>()");
  EXPECT_ERROR(grad([](const Tensor& x) { return x * sin(x).to_vector<float>()[0]; })(tensor(3.0)),
               "detach(x).to_vector");
  const auto outer = [&](const Tensor& x) {
    return grad([&](const Tensor& y) { return y * by_item(x); })(tensor(1.0));
  };
  EXPECT_ERROR(grad(outer)(tensor(3.0)), "detach(x)");
}

TEST(ReadingAValue, IsAllowedWhereItHasNoDerivative) {
  const auto f = [](const Tensor& x, const Tensor& constant) {
    EXPECT_NE(to_string(x), "");
    EXPECT_TRUE(x == tensor(3.0) && allclose(x, x) && (x > 0).item<bool>());
    return x * detach(x).item<double>() * constant.item<double>() * x.to(kInt64).item<double>();
  };
  EXPECT_TRUE(holds(grad(f)(tensor(3.0), tensor(2.0)), {}, {18}));
}

struct Softened {
  Tensor scale;
  Fixed<double> eps = 0.5;
  LAMINA_FIELDS(scale, eps);
};

TEST(FixedFields, AreConstantsOfADifferentiatedTree) {
  const Softened gradient = grad([](const Softened& s) { return s.scale * s.eps; })(Softened{tensor(3.0)});
  EXPECT_TRUE(holds(gradient.scale, {}, {0.5}));
  EXPECT_EQ(*gradient.eps, 0.5);
}

TEST(ARuleThatIsNotLinear, HasNoTranspose) {
  const std::vector<std::function<Tensor(const Tensor&)>> rules = {sign,
                                                                   abs,
                                                                   tanh,
                                                                   [](const Tensor& dy) { return clamp(dy, -10, 10); },
                                                                   [](const Tensor& dy) { return dy * dy; },
                                                                   [](const Tensor& dy) { return dy + 1; },
                                                                   detach};
  for (const auto& rule : rules) {
    const auto op = custom_op("op", [](const Tensor& x) { return x; });
    const auto with_rule = [=](const Tensor& t, const Tensor& /*y*/, const Tensor& /*x*/) { return rule(t); };
    EXPECT_TRUE(matches(jacrev(op.with_vjp(with_rule))(tensor(2.0)), rule(tensor(1.0))));
    EXPECT_ERROR(jacfwd(op.with_vjp(with_rule))(tensor(2.0)), "with_jvp");
    EXPECT_ERROR(jacrev(op.with_jvp(with_rule))(tensor(2.0)), "with_vjp");
  }
}

struct Unlisted {
  double v;
};

TEST(PlainFields, CannotDifferAmongExamples) {
  const auto branching = [](const Tensor& x) {
    return x * cond(x > 0, [] { return Unlisted{1}; }, [] { return Unlisted{100}; }).v;
  };
  EXPECT_TRUE(holds(branching(tensor(-1.0)), {}, {-100}));
  EXPECT_ERROR(vmap(branching)(tensor({1.0, -1})), "cannot be compared");
}

TEST(PlainFields, MustAgreeToBeStacked) {
  EXPECT_ERROR(tree_stack({Softened{ones({}), 1}, Softened{ones({}), 2}}), "differ in a field");
  EXPECT_EQ(*tree_stack({Softened{ones({}), 2}, Softened{ones({}), 2}}).eps, 2);
}

TEST(LoopsUnderVmap, RefuseWhatWouldFailOnlyOnceExamplesPart) {
  const auto growing = [](const Tensor& x) {
    const auto step = [](const Tensor& seen, const Tensor& next) {
      return std::pair(cat({seen, next[kNewAxis]}), next);
    };
    return scan(step, zeros({0}), x).first;
  };
  EXPECT_TRUE(holds(growing(ones({3})), {3}, {1, 1, 1}));
  EXPECT_ERROR(vmap(growing)(ones({2, 3})), "the carry must keep its shapes");

  const auto counting = [](const Tensor& x) {
    using State = std::pair<Tensor, int>;
    const State end = while_loop([](const State& s) { return s.first < 10; },
                                 [](const State& s) { return State(2 * s.first, s.second + 1); }, State(x, 0));
    return end.first + end.second;
  };
  EXPECT_TRUE(holds(counting(tensor(3.0)), {}, {14}));
  EXPECT_ERROR(vmap(counting)(tensor({3.0, 3.0})), "not a tensor");
}

TEST(PlainFields, CannotDifferAmongChunks) {
  const auto labelled = [](const Tensor& x) {
    return cond(x > 0, [&] { return std::pair(x, 1.0); }, [&] { return std::pair(x, 100.0); });
  };
  EXPECT_ERROR(vmap(labelled, {.chunk_size = 2})(tensor({1.0, 2, -1, -2})), "differ in a field");
}

}  // namespace
}  // namespace lamina::test
