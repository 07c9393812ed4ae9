// The usual series and continued fraction, computed on Taylor polynomials in `a`, give the derivatives by `a` too.

#include <lamina/tensor/cpu/incomplete_gamma.h>
#include <lamina/tensor/cpu/special_functions.h>

#include <array>
#include <cmath>
#include <numbers>

namespace lamina::internal::numerics {
namespace {

/// Beyond this the series is too long, and the cube root of a gamma variable is normal to within 1 / shape.
constexpr double kLargestShape = 1e10;

template <int kTerms>
struct Polynomial {
  static Polynomial line(long double value, long double slope = 0) {
    Polynomial p{{value}};
    if constexpr (kTerms > 1) p.c[1] = slope;
    return p;
  }
  friend Polynomial operator+(Polynomial a, const Polynomial& b) {
    for (int k = 0; k < kTerms; ++k) a.c[k] += b.c[k];
    return a;
  }
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b) {
    Polynomial product{};
    for (int k = 0; k < kTerms; ++k) {
      for (int j = 0; j <= k; ++j) product.c[k] += a.c[j] * b.c[k - j];
    }
    return product;
  }
  friend Polynomial operator/(Polynomial a, const Polynomial& b) {
    for (int k = 0; k < kTerms; ++k) {
      for (int j = 0; j < k; ++j) a.c[k] -= a.c[j] * b.c[k - j];
      a.c[k] /= b.c[0];
    }
    return a;
  }
  long double size() const {
    long double total = 0;
    for (const long double term : c) total += std::abs(term);
    return total;
  }

  std::array<long double, kTerms> c{};
};

/// x^a exp(-x) / Γ(a + 1).
template <int kTerms>
Polynomial<kTerms> poisson_term(long double a, long double x) {
  int sign = 0;
  Polynomial<kTerms> term{{std::exp(a * std::log(x) - x - lgammal_r(a + 1, &sign))}};
  std::array<long double, kTerms> slopes{};  // The polynomial of the derivative of its logarithm.
  for (int k = 1; k < kTerms; ++k) {
    slopes[k - 1] = (k == 1 ? std::log(x) : 0) - polygamma(k - 1, static_cast<double>(a + 1)) / std::tgamma(k);
    for (int j = 0; j < k; ++j) term.c[k] += slopes[j] * term.c[k - 1 - j] / k;
  }
  return term;
}

/// The last coefficient, for a > 0 and x > 0.
template <int kTerms>
long double gamma_coefficient(bool upper, long double a, long double x) {
  using P = Polynomial<kTerms>;
  constexpr long double kNegligible = 1e-18L;
  const bool is_below_peak = x < a + 1;
  P total = poisson_term<kTerms>(a, x);
  if (is_below_peak) {
    P term = total;
    for (int k = 1; term.size() > kNegligible * total.size(); ++k) {
      term = term * P::line(x) / P::line(a + k, 1);
      total = total + term;
    }
  } else {
    // Lentz's method.
    P below = P::line(1) / P::line(x + 1 - a, -1);
    P above = P::line(1e300L);
    total = total * P::line(a, 1) * below;
    P factor{};
    for (long double k = 1; (factor + P::line(-1)).size() > kNegligible && k < 1e6L; ++k) {
      const P numerator = P::line(k * (a - k), k);
      const P denominator = P::line(x + 1 + 2 * k - a, -1);
      below = P::line(1) / (denominator + numerator * below);
      above = denominator + numerator / above;
      factor = above * below;
      total = total * factor;
    }
  }
  // The series gave the lower function, and the continued fraction the upper one. The other is 1 minus that.
  if (upper != is_below_peak) return total.c.back();
  return P::line(1).c.back() - total.c.back();
}

}  // namespace

double incomplete_gamma(const IncompleteGamma& which, double a, double x) {
  if (!(a >= 0 && x >= 0) || (a == 0 && x == 0) || (std::isinf(a) && std::isinf(x))) return NAN;
  if (x == 0 || std::isinf(a) || std::isinf(x)) {
    // All of the mass lies on one side of x, and every derivative is 0.
    const bool has_all_mass = std::isinf(x) ? !which.upper : which.upper;
    return which.order == 0 && has_all_mass ? 1 : 0;
  }
  if (a > kLargestShape) {
    const double deviations = 3 * std::sqrt(a) * (std::expm1(std::log1p((x - a) / a) / 3) + 1 / (9 * a));
    return which.order > 0 ? NAN : std::erfc((which.upper ? deviations : -deviations) / std::numbers::sqrt2) / 2;
  }
  static constexpr auto kByOrder = []<int... kOrder>(std::integer_sequence<int, kOrder...>) {
    return std::array{&gamma_coefficient<kOrder + 1>...};
  }(std::make_integer_sequence<int, IncompleteGamma::kHighestOrder + 1>());
  return static_cast<double>(kByOrder[which.order](which.upper, a, x) * std::tgamma(which.order + 1));
}

double gamma_quantile(double shape, double p) {
  if (!(shape >= 1 && std::isfinite(shape) && p > 0 && p < 1)) return NAN;
  // Wilson and Hilferty's approximation, or where that fails the first term of the series.
  const double root = 1 - 1 / (9 * shape) + normal_quantile(p) / (3 * std::sqrt(shape));
  double x = shape * root * root * root;
  if (shape > kLargestShape) return x;
  x = std::max(x, std::exp((std::log(p) + lgamma(shape + 1)) / shape));
  // Newton's method on the logarithm of the nearer tail, which is concave.
  const bool upper = p > 0.5;
  for (int step = 0; step < 50; ++step) {
    const long double tail = gamma_coefficient<1>(upper, shape, x);
    const long double density = poisson_term<1>(shape, x).c[0] * shape / x;
    const auto change = static_cast<double>(std::log(tail / (upper ? 1 - p : p)) * tail / density);
    x = std::max(upper ? x + change : x - change, x / 8);
    if (std::abs(change) < 1e-8 * std::min(x, std::sqrt(shape))) break;
  }
  return x;
}

double poisson_quantile(double rate, double p) {
  if (!(rate >= 0 && std::isfinite(rate) && p > 0 && p < 1)) return NAN;
  const double w = normal_quantile(p);
  if (rate > 100 && std::abs(w) < 3.5) {
    // An expansion, with a bound on its error, from Giles's "Approximation of the inverse Poisson cumulative
    // distribution function".
    const double root = std::sqrt(rate);
    const double point = rate + root * w + (2 + w * w) / 6 - w * (2 + w * w) / (72 * root);
    const double error = (4 + w * w * (2 + w * w)) / (160 * rate);
    if (std::floor(point - error) == std::floor(point + error)) return std::floor(point);
  }
  double count = rate > 100 ? std::floor(rate + std::sqrt(rate) * w + (2 + w * w) / 6) : 0;
  if (rate == 0 || rate > kLargestShape) return count;
  long double mass = poisson_term<1>(count, rate).c[0];
  long double total = count == 0 ? mass : gamma_coefficient<1>(/*upper=*/true, count + 1, rate);
  while (count > 0 && total - mass >= p) {
    total -= mass;
    mass *= count-- / rate;
  }
  while (total < p && mass > 0) {
    mass *= rate / ++count;
    total += mass;
  }
  return count;
}

}  // namespace lamina::internal::numerics
