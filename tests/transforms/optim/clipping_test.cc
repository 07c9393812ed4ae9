// No example adds more than the limit to a clipped sum, or shows itself in any other way.
#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

void expect_clipped_sum(const Tensor& examples, double limit, const Numbers& expected) {
  for (const Operand& max_norm : {Operand(limit), Operand(tensor(limit))}) {
    const auto total = [&](const Tensor& x) { return clipped_sum(x, max_norm); };
    EXPECT_TRUE(has_digits(total(examples), expected));
    EXPECT_TRUE(has_digits(compile(total)(examples), expected));
    EXPECT_TRUE(has_digits(sum(clip_per_example(examples, max_norm), 0), expected));
  }
}

TEST(Clipping, HoldsAtEveryScale) {
  expect_clipped_sum(tensor({{3e-24F, 4e-24F}}), 1e-26, {6e-27, 8e-27});
  expect_clipped_sum(tensor({{3e20F, 4e20F}}), 1, {0.6, 0.8});
  for (const double scale : {1e-30, 1e-20, 1.0, 1e20, 1e37}) {
    for (const double limit : {1e-30, 1e-10, 1.0, 1e25}) {
      SCOPED_TRACE(testing::Message() << scale << " to " << limit);
      const double norm = std::min(5 * scale, limit);
      expect_clipped_sum(scale * tensor({{3.0F, 4}}), limit, {0.6 * norm, 0.8 * norm});
    }
  }
}

TEST(Clipping, AnExampleThatIsNotFiniteAddsNothing) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    const Tensor examples = tensor({{3, 4}, {bad, 1}});
    expect_clipped_sum(examples, 1, {0.6, 0.8});
    EXPECT_FALSE(isfinite(per_example_norms(examples)[1]).item<bool>());
    const auto [spoilt, other] = clipped_sum(std::pair(examples, tensor({0.0F, 7})), 1);
    EXPECT_TRUE(has_digits(other, {0}));
  }
}

}  // namespace
}  // namespace lamina::test
