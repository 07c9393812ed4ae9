#include <lamina/tensor/cpu/special_functions.h>

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

namespace lamina::internal::special {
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
  const double cotangent = 1 / std::tan(pi * (x - std::nearbyint(x)));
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

}  // namespace lamina::internal::special
