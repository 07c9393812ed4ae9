#include <lamina/tensor/cpu/special_functions.h>

#include <array>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace lamina::internal::numerics {
namespace {

using std::numbers::pi;

/// The derivative of cot(pi x) of the given order, which is a polynomial in cot(pi x).
double cotangent_derivative(int order, double x) {
  std::vector<double> polynomial = {0, 1};
  for (int i = 0; i < order; ++i) {
    std::vector<double> derivative(polynomial.size() + 1);
    for (size_t power = 1; power < polynomial.size(); ++power) {
      const double term = -pi * static_cast<double>(power) * polynomial[power];
      derivative[power - 1] += term;
      derivative[power + 1] += term;
    }
    polynomial = derivative;
  }
  const double rest = x - std::nearbyint(x);
  const double cotangent =
      std::abs(rest) < 0.25 ? 1 / std::tan(pi * rest) : std::tan(pi * (std::copysign(0.5, rest) - rest));
  double value = 0;
  for (size_t power = polynomial.size(); power-- > 0;) value = value * cotangent + polynomial[power];
  return value;
}

/// For x > 0: the recurrence carries x up to where the asymptotic series is exact to rounding.
double polygamma_of_positive(int order, double x) {
  constexpr std::array kBernoulli = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
  const double n = order;
  double total = 0;
  while (x < 12 + 2 * n) {
    total += std::pow(x, -n - 1);
    x += 1;
  }
  total += order == 0 ? -std::log(x) : std::pow(x, -n) / n;
  total += std::pow(x, -n - 1) / 2;
  double factor = std::pow(x, -n - 2) * (n + 1) / 2;
  double k = 2;
  for (const double bernoulli : kBernoulli) {
    total += bernoulli * factor;
    factor *= (n + k) * (n + k + 1) / ((k + 1) * (k + 2) * x * x);
    k += 2;
  }
  return (order % 2 == 0 ? -1 : 1) * std::tgamma(n + 1) * total;
}

/// y(n) / y(n - 1) for the derivatives y of `erfcx`, by a continued fraction that converges from about x = 2 on.
long double erfcx_ratio(int n, long double x) {
  const double depth = std::sqrt(2.0 * n) + 20 / static_cast<double>(x);
  long double ratio = 0;
  for (int k = static_cast<int>(depth * depth / 2) + 8; k >= n; --k) ratio = 2 * k / (ratio - 2 * x);
  return ratio;
}

/// The derivative of order n by x of Kummer's M(a, b, -2x), for x >= 0 and b > a > 0.
double kummer(double a, double b, int order, double x) {
  long double total = 0;
  long double term = 1;
  for (int k = 0; k < order; ++k) term *= -2 * a++ / b++;
  const long double z = 2 * x;
  const auto matters = [&] { return std::abs(term) > 1e-18L * std::abs(total); };
  if (z < 50 + 8 * a) {
    for (int k = 0; matters(); ++k, term *= (b - a + k - 1) * z / ((b + k - 1) * k)) total += term;
    return static_cast<double>(std::exp(-z) * total);
  }
  for (int k = 0; matters(); ++k, term *= (a + k - 1) * (a - b + k) / (k * z)) total += term;
  return static_cast<double>(std::tgamma(b) / std::tgamma(b - a) * std::pow(z, -a) * total);
}

/// The value at `x` of an odd or even function, from its value at |x|.
double mirrored(bool is_odd, double x, double at_size) {
  if (std::isnan(x)) return x;
  if (!is_odd || x > 0) return at_size;
  return x == 0 ? 0 : -at_size;
}

}  // namespace

double erfinv(double x) {
  const double size = std::abs(x);
  if (!(size < 1)) return size == 1 ? x * INFINITY : NAN;
  // Winitzki's approximation is good to 0.2%, and each of Halley's steps triples the digits.
  constexpr double kA = 0.147;
  const double log_term = std::log1p(-size) + std::log1p(size);
  const double centre = 2 / (pi * kA) + log_term / 2;
  double y = size < 0.1 ? size * std::sqrt(pi) / 2 : std::sqrt(std::sqrt(centre * centre - log_term / kA) - centre);
  for (int step = 0; step < 3; ++step) {
    const double error = size < 0.5 ? std::erf(y) - size : (1 - size) - std::erfc(y);
    y -= error / (2 * std::numbers::inv_sqrtpi * std::exp(-y * y) + y * error);
  }
  return std::copysign(y, x);
}

double lgamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double polygamma(int order, double x) {
  if (x > 0) return polygamma_of_positive(order, x);
  if (x == 0) return order % 2 == 0 ? std::copysign(INFINITY, -x) : INFINITY;
  if (x == std::floor(x) || std::isnan(x)) return order % 2 == 0 || !std::isfinite(x) ? NAN : INFINITY;
  return (order % 2 == 0 ? 1 : -1) * polygamma_of_positive(order, 1 - x) - pi * cotangent_derivative(order, x);
}

// The derivatives g of sin(u) / u obey u g(n) + n g(n - 1) = sin(u + n pi / 2), which is stable upwards while n < |u|.
double sinc(int order, double x) {
  if (std::isinf(x)) return 0;
  const double whole = std::nearbyint(x);
  const double sign = std::fmod(whole, 2) == 0 ? 1 : -1;
  const double sine = sign * std::sin(pi * (x - whole));
  const double cosine = order == 0 ? 0 : sign * std::cos(pi * (x - whole));
  const auto sine_slope = [&](int n) { return (n % 2 == 0 ? sine : cosine) * (n % 4 < 2 ? 1 : -1); };
  const double u = pi * x;
  if (order == 0) return std::abs(x) < 1e-10 ? 1 : sine / u;
  double g = 0;
  if (std::abs(u) > order) {
    for (int n = 0; n <= order; ++n) g = (sine_slope(n) - n * g) / u;
  } else {
    for (int n = 3 * order + 24; n > order; --n) g = (sine_slope(n) - u * g) / n;
  }
  return std::pow(pi, order) * g;
}

// The derivatives obey y(n + 1) = 2 x y(n) + 2 n y(n - 1), which is stable upwards only where x is small or negative.
double erfcx(int order, double x) {
  constexpr long double kSlopeAtZero = -2 * std::numbers::inv_sqrtpi_v<long double>;
  const long double wide = x;
  if (x >= 2) {
    long double y = kSlopeAtZero / (erfcx_ratio(1, wide) - 2 * wide);
    for (int n = 1; n <= order; ++n) y *= erfcx_ratio(n, wide);
    return static_cast<double>(y);
  }
  long double y = std::exp(wide * wide) * std::erfc(wide);
  long double rest = kSlopeAtZero;
  for (int n = 1; n <= order; ++n) {
    const long double before = y;
    y = 2 * wide * y + rest;
    rest = 2 * n * before;
  }
  return static_cast<double>(y);
}

double i0e(int order, double x) { return mirrored(order % 2 == 1, x, kummer(0.5, 1, order, std::abs(x))); }

double i1e(int order, double x) {
  const double size = std::abs(x);
  if (std::isinf(x)) return 0;
  const double value = order == 0 && size < 1 ? size / 2 * kummer(1.5, 3, 0, size)
                                              : kummer(0.5, 1, order, size) + kummer(0.5, 1, order + 1, size);
  return mirrored(order % 2 == 0, x, value);
}

double normal_quantile(double p) {
  if (p < 0.25) return normal_quantile_of_log(std::log(p));
  return std::numbers::sqrt2 * erfinv(2 * p - 1);
}

double normal_quantile_of_log(double log_p) {
  if (log_p > -0.25) return log_p > 0 ? NAN : -normal_quantile_of_log(std::log(-std::expm1(log_p)));
  if (!(log_p < -1.5)) return std::numbers::sqrt2 * erfinv(std::expm1(log_p + std::numbers::ln2));
  const double t = std::numbers::sqrt2 * std::sqrt(-log_p);
  if (t > 1e10) return -t;
  // Hastings's approximation is good to 0.003, and each of Halley's steps triples the digits.
  double y = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t;
  for (int step = 0; step < 3; ++step) {
    const double tail =
        y > -30 ? std::erfc(-y / std::numbers::sqrt2) * std::exp(y * y / 2) : erfcx(0, -y / std::numbers::sqrt2);
    const double error = std::log(tail / 2) - y * y / 2 - log_p;
    const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi / tail;
    y -= error / (slope + error * (y + slope) / 2);
  }
  return y;
}

}  // namespace lamina::internal::numerics
