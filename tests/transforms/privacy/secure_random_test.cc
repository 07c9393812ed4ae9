// The public functions have no seed, so the tests of distributions use a repeatable stream.
#include <lamina/transforms/privacy/secret_stream.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <numbers>

#include "support/checks.h"

namespace lamina::test {
namespace {

using internal::SecretStream;

TEST(SecureNoise, IsNormalAndIndependent) {
  constexpr int64_t kCount = 400'001;
  const Tensors noise = SecretStream::repeatable(1, 0, 0).with_noise(Tensors(2, full({kCount}, 5, kFloat64)), 3);
  const Tensor z = (noise[0] - 5) / 3;
  for (const double x : {-3.5, -2.0, -0.5, 0.0, 1.0, 3.0}) {
    const double p = std::erfc(-x / std::numbers::sqrt2) / 2;
    EXPECT_NEAR(mean((z < x).to(kFloat64)).item<double>(), p, 4 * std::sqrt(p * (1 - p) / kCount)) << x;
  }
  for (const Tensor& other : {(noise[1] - 5) / 3, roll(z, 1, 0), roll(z, 2048, 0), roll(z, 4096, 0)})
    EXPECT_NEAR(mean(z * other).item<double>(), 0, 4 / std::sqrt(kCount));
}

TEST(SecureNoise, LeavesNoTraceOfTheValueInItsLastBits) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor steps = privacy::add_noise(randn({50'000}, dtype) * 1e-3, 1.5).to(kFloat64) * 4096;
    EXPECT_TRUE(steps == round(steps));
    EXPECT_FALSE(any(1 / where(eq(steps, 0), steps, 1) < 0).item<bool>());
  }
}

TEST(SecureNoise, IsNotRepeatedByASeedOrAFork) {
  const auto draw = [] {
    manual_seed(0);
    return sum(square(privacy::add_noise(zeros({64}, kFloat64), 1))).item<double>();
  };
  EXPECT_NE(draw(), draw());
  std::array<int, 2> pipe_ends{};
  ASSERT_EQ(pipe(pipe_ends.data()), 0);
  const pid_t child = fork();
  const double own = draw();
  if (child == 0) _exit(write(pipe_ends[1], &own, sizeof(own)) > 0 ? 0 : 1);
  close(pipe_ends[1]);
  double childs = own;
  EXPECT_GT(read(pipe_ends[0], &childs, sizeof(childs)), 0);
  EXPECT_NE(childs, own);
  close(pipe_ends[0]);
  waitpid(child, nullptr, 0);
}

TEST(PoissonSample, HasItsRateAtEveryScale) {
  constexpr int64_t kCount = 4'000'000;
  for (const double rate : {0.0, 1e-30, 2e-5, 1.0 / 256, 0.3, 1.0}) {
    const std::vector<int64_t> taken = SecretStream::repeatable(2, 0, 0).sample(kCount, rate);
    EXPECT_NEAR(taken.size(), kCount * rate, 4 * std::sqrt(kCount * rate * (1 - rate))) << rate;
    EXPECT_EQ(std::ranges::adjacent_find(taken, std::greater_equal()), taken.end());
  }
  EXPECT_TRUE(holds(privacy::poisson_sample(3, 1), {3}, {0, 1, 2}));
  EXPECT_ERROR(privacy::poisson_sample(3, 2), "the rate must be from 0 to 1");
}

TEST(SecureNoise, IsRefusedInsideATransform) {
  const auto noisy = [](const Tensor& x) { return privacy::add_noise(x, 1); };
  EXPECT_ERROR(jit(noisy, ones({2})), "cannot be called inside jit");
  EXPECT_ERROR(vmap(noisy)(ones({2})), "cannot be called inside vmap");
  EXPECT_ERROR(compile(noisy)(ones({2})), "that compile is tracing");
}

}  // namespace
}  // namespace lamina::test
