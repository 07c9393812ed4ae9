#include <array>
#include <vector>

#include "allocation/heap.h"
#include "support/checks.h"

namespace lamina::test {
namespace {

TEST(RealTime, AllocatesNothingEvenToFail) {
  const auto f = [](const Tensor& a) {
    const auto step = [&](const Tensor& x, const Tensor& /*unused*/) {
      return std::pair(tanh(linalg::solve(a, x)), x);
    };
    return sum(scan(step, a[0], zeros({5000})).second);
  };
  RealTimeFunction gradient(jit(grad(f), eye(2, kFloat64)));
  std::array<double, 4> result{};
  bool has_worked = false;
  bool has_refused = false;
  {
    const FailingAllocations all_fail(0, INT32_MAX);
    has_refused = !gradient(std::array{1.0, 1.0, 1.0, 1.0}, result).ok() && !gradient(result).ok();
    has_worked = gradient(std::array{2.0, 1.0, 0.5, 3.0}, result).ok();
  }
  EXPECT_FALSE(FailingAllocations::happened());
  EXPECT_TRUE(has_worked && has_refused);
  EXPECT_TRUE(holds(grad(f)(tensor({{2.0, 1.0}, {0.5, 3.0}})), {2, 2}, {result.begin(), result.end()}));
}

}  // namespace
}  // namespace lamina::test
