// float16 and bfloat16, beyond the sweep: their rounding, and sums that would go wrong in their own precision.
#include <cmath>
#include <limits>
#include <vector>

#include "support/checks.h"

namespace lamina::test {
namespace {

struct Format {
  DType dtype;
  int fraction_bits, lowest_exponent, highest_exponent;

  /// Every finite value from 0 up, from the definition.
  Numbers values() const {
    Numbers all;
    const int count = 1 << fraction_bits;
    for (int exponent = lowest_exponent; exponent <= highest_exponent; ++exponent) {
      for (int digits = exponent == lowest_exponent ? 0 : count; digits < 2 * count; ++digits)
        all.push_back(std::ldexp(digits, exponent - fraction_bits));
    }
    return all;
  }
  friend void PrintTo(const Format& format, std::ostream* out) { *out << format.dtype; }
};

class Halves : public testing::TestWithParam<Format> {
 protected:
  const DType half_ = GetParam().dtype;
};

TEST_P(Halves, RoundToTheNearestWithTiesToEven) {
  const Numbers values = GetParam().values();
  std::vector<float> given = {INFINITY, NAN, std::numeric_limits<float>::max()};
  Numbers expected = {INFINITY, NAN, INFINITY};
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_last = i + 1 == values.size();
    const double next = is_last ? INFINITY : values[i + 1];
    const auto tie = static_cast<float>(values[i] + (is_last ? values[i] - values[i - 1] : next - values[i]) / 2);
    given.insert(given.end(),
                 {static_cast<float>(values[i]), std::nextafterf(tie, 0), tie, std::nextafterf(tie, INFINITY)});
    expected.insert(expected.end(), {values[i], values[i], i % 2 == 0 ? values[i] : next, next});
  }
  const auto there_and_back = [&](const Tensor& x) {
    return std::pair(x.to(half_).to(kFloat32), -(-x).to(half_).to(kFloat64));
  };
  const Tensor x = tensor(given);
  const auto generated = internal::jit_with(kTunings[1], there_and_back, x);
  for (const auto& [positive, negative] : {there_and_back(x), compile(there_and_back)(x), generated(x)}) {
    EXPECT_TRUE(near(values_of(positive), expected, 0));
    EXPECT_TRUE(near(values_of(negative), expected, 0));
  }
}

TEST_P(Halves, PromoteAsInPyTorch) {
  const Tensor x = ones({2}, half_);
  EXPECT_EQ((x * 0.5 + tensor(1.0) + ones({2}, kInt64)).dtype(), half_);
  EXPECT_EQ((x + ones({2})).dtype(), kFloat32);
  EXPECT_EQ(promote_types(kFloat16, kBFloat16), kFloat32);
  EXPECT_EQ(linear(ones({2}), ones({3, 2}, half_)).dtype(), kFloat32);
}

TEST_P(Halves, AccumulateInFloat32) {
  const Tensor many = full({8192}, 16, half_);
  EXPECT_TRUE(holds(sum(many / 16), {}, {8192}));
  EXPECT_TRUE(holds(cumsum(many / 16, 0)[-1], {}, {8192}));
  EXPECT_TRUE(holds(dot(many / 16, many / 16), {}, {8192}));
  EXPECT_TRUE(holds(mean(many), {}, {16}));
  EXPECT_TRUE(holds(mse_loss(many, -many), {}, {1024}));
  EXPECT_TRUE(holds(index_add(zeros({1}, half_), 0, zeros({8192}, kInt64), many / 16), {1}, {8192}));
  EXPECT_TRUE(holds(tree_norm(std::vector(2, many * 512)), {}, {1 << 20}));
  EXPECT_TRUE(holds(per_example_norms(reshape(many * 1024, {2, 4096})), {2}, {1 << 20, 1 << 20}));
}

TEST_P(Halves, DoNotRoundANumberBeforeUsingIt) {
  EXPECT_TRUE(holds(full({1}, 1024, half_) / 0x1p20, {1}, {0x1p-10}));
  Tensor x = full({1}, 0x1p15, half_);
  EXPECT_TRUE(holds(x *= 0x1p-28, {1}, {0x1p-13}));
  const Buffer buffer({1}, half_);
  copy_into(buffer, 0x1p15);
  buffer *= 0x1p-28;
  EXPECT_TRUE(holds(buffer.snapshot(), {1}, {0x1p-13}));
  EXPECT_TRUE(holds(eq(full({1}, 0.1, half_), 0.1), {1}, {1}));
  EXPECT_TRUE(holds(logical_and(full({}, INFINITY, half_) > 1e5, zeros({}, half_) < 1e-10), {}, {1}));
}

TEST_P(Halves, HaveGradientsThatAccumulateInFloat32) {
  static constexpr int kUses = 4096;
  const auto by_loop = [](const Tensor& w) {
    Tensor total = zeros({});
    for (int i = 0; i < kUses; ++i) total += w.to(kFloat32);
    return total;
  };
  const auto by_scan = [](const Tensor& w) {
    return scan([&](const Tensor& total, const Tensor& x) { return std::pair(total + x * w, x); }, zeros({}),
                ones({kUses}))
        .first;
  };
  const Tensor w = ones({}, half_);
  for (const Tensor& gradient :
       {grad(by_loop)(w), grad(by_scan)(w), grad(jit(by_scan, w))(w), compile(grad(by_scan))(w)})
    EXPECT_TRUE(matches(gradient, full({}, kUses, half_)));
}

TEST_P(Halves, HaveSuchGradientsWhenALoopCarriesThem) {
  const auto by_scan = [](const Tensor& w) {
    const auto step = [](const Tensor& own, const Tensor& x) { return std::pair(own, own.to(kFloat32) * x); };
    return sum(scan(step, w, ones({4096})).second);
  };
  const auto by_while = [](const Tensor& w) {
    using State = std::pair<Tensor, Tensor>;
    const auto step = [](const State& s) {
      return State(
          cond(s.second > 9, [&] { return s.first; }, [&] { return s.first; }), s.second + s.first.to(kFloat32));
    };
    return while_loop([](const State& s) { return s.second < 4096; }, step, State(w, zeros({}))).second;
  };
  const Tensor w = ones({}, half_);
  for (const Tensor& gradient : {compile(grad(by_scan))(w), jit(grad(by_scan), w)(w), jit(grad(by_while), w)(w)})
    EXPECT_TRUE(matches(gradient, full({}, 4096, half_)));
}

TEST_P(Halves, DrawEvenlyAndBelowOne) {
  const Tensor draws = rand({100'000}, half_).to(kFloat32);
  EXPECT_LT(amax(draws).item<double>(), 1);
  EXPECT_NEAR(mean(draws).item<double>(), 0.5, 0.006);
  EXPECT_NEAR(var(randn({100'000}, half_)).item<double>(), 1, 0.02);
  EXPECT_ERROR(randint(0, 4097, {3}, half_), "holds every integer only up to");
}

TEST_P(Halves, PrintTheirShortestDigits) {
  EXPECT_EQ(to_string(tensor({0.1, -2.5}, half_)), "tensor([ 0.1, -2.5], dtype=" + to_string(half_) + ")");
  EXPECT_TRUE(holds(nan_to_num(full({}, INFINITY, half_)), {}, {GetParam().values().back()}));
}

TEST_P(Halves, AreRefusedWhereTheyWouldStall) {
  EXPECT_ERROR(adam_init(ones({2}, half_)), "small steps would be rounded away");
  EXPECT_ERROR(newton([](const Tensor& x) { return x * x - 2; }, ones({1}, half_)), "too coarse to converge in");
}

INSTANTIATE_TEST_SUITE_P(, Halves, testing::Values(Format{kFloat16, 10, -14, 15}, Format{kBFloat16, 7, -126, 127}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lamina::test
