#include <complex>
#include <numbers>

#include "support/checks.h"

namespace lamina::test {
namespace {

/// The transform of each row by its definition.
Tensor by_definition(const Tensor& x) {
  const int64_t n = x.size(-1);
  const Tensor turns = remainder(outer(arange(n, kInt64), arange(n, kInt64)), n).to(kFloat64) / n;
  return matmul(x.to(kComplex128), polar(ones({}, kFloat64), -2 * std::numbers::pi * turns));
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  return (linalg::vector_norm(actual - expected) / linalg::vector_norm(expected)).item<double>();
}

TEST(Fourier, MatchesItsDefinitionAtEveryKindOfLength) {
  manual_seed(0);
  std::vector<int64_t> lengths = {96, 121, 128, 143, 169, 256, 262, 343, 360, 509};
  for (int64_t n = 1; n <= 40; ++n) lengths.push_back(n);
  for (const int64_t n : lengths) {
    for (const DType dtype : {kComplex64, kComplex128}) {
      SCOPED_TRACE(testing::Message() << n << " of " << dtype);
      const double tolerance = dtype == kComplex64 ? 1e-6 : 5e-15;
      const Tensor z = randn({n % 3 == 0 || n > 200 ? 1 : 19, n}, dtype);
      const Tensor x = real(z);
      EXPECT_LT(relative_error(fft::fft(z), by_definition(z)), tolerance);
      EXPECT_LT(relative_error(fft::ifft(fft::fft(z)), z), tolerance);
      EXPECT_LT(relative_error(fft::rfft(x), narrow(by_definition(x), 1, 0, n / 2 + 1)), tolerance);
      EXPECT_LT(relative_error(fft::irfft(fft::rfft(x), n), x), tolerance);
      EXPECT_LT(relative_error(fft::hfft(fft::ihfft(x), n), x), tolerance);
      EXPECT_LT(relative_error(transpose(fft::fft(transpose(z, 0, 1), {}, 0), 0, 1), by_definition(z)), tolerance);
    }
  }
}

TEST(Fourier, FindsOneWaveAtALongPrimeLength) {
  constexpr int64_t kPrime = 100'003;
  const Tensor turns = remainder(7 * arange(kPrime, kInt64), kPrime).to(kFloat64) / kPrime;
  const Tensor spectrum = fft::fft(polar(ones({}, kFloat64), 2 * std::numbers::pi * turns), {}, -1, kForward);
  EXPECT_LT(relative_error(spectrum, eq(arange(kPrime, kInt64), 7).to(kFloat64)), 1e-14);
}

TEST(Fourier, KeepsANanToItsOwnLine) {
  const Tensor x = where(eq(unsqueeze(arange(20), 1), 3), NAN, ones({20, 8}));
  EXPECT_TRUE(matches(any(isnan(fft::rfft(x)), 1), eq(arange(20), 3)));
}

TEST(Fourier, RefusesBadInput) {
  EXPECT_ERROR(fft::fft(ones({3}), 0), "fft::fft: a transform needs a length of at least 1");
  EXPECT_ERROR(fft::rfft(ones({3}, kComplex64)), "needs a real tensor");
  EXPECT_ERROR(fft::fftn(ones({3, 2}), Shape{2}, Dims{0, 1}), "got the lengths");
  EXPECT_EQ(fft::fft(ones({0, 4})).shape(), (Shape{0, 4}));
}

}  // namespace
}  // namespace lamina::test
