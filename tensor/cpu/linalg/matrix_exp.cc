// The matrix exponential, by scaling and squaring a Taylor polynomial. Each matrix gets its own number of squarings.
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/cpu/linalg/lapack.h>
#include <lamina/tensor/cpu/linalg/matrix_batch.h>

#include <array>

namespace lamina::internal::backend {
namespace {

/// The polynomial is one in a⁴, whose coefficients are cubics in a.
constexpr int kBlock = 4;

template <class T>
using Powers = std::array<Matrix<T>, kBlock + 1>;

constexpr auto kInverseFactorials = [] {
  std::array<double, 20> table{1};
  for (size_t k = 1; k < table.size(); ++k) table[k] = table[k - 1] / static_cast<double>(k);
  return table;
}();

template <class T>
double one_norm(const Matrix<T>& a) {
  double norm = 0;
  for (int64_t j = 0; j < a.columns; ++j) {
    double total = 0;
    for (int64_t i = 0; i < a.rows; ++i) total += std::abs(a(i, j));
    norm = std::max(norm, total);
  }
  return norm;
}

template <class T>
void scale_by_power_of_two(const Matrix<T>& a, int exponent) {
  using Wide = std::conditional_t<ComplexNumber<T>, std::complex<double>, double>;
  const double factor = std::ldexp(1.0, exponent);
  a.assign([&](int64_t i, int64_t j) { return static_cast<T>(Wide(a(i, j)) * factor); });
}

/// Fills `powers` with those of `a` / 2ˢ, for an s at which the series converges fast, and returns s.
template <class T>
int scaled_powers(const Matrix<T>& a, double norm, const Powers<T>& powers) {
  const int halvings = norm > 1 ? std::ilogb(norm) + 1 : 0;
  powers[0].set_identity();
  powers[1].assign(a);
  scale_by_power_of_two(powers[1], -halvings);
  for (int k = 2; k <= kBlock; ++k) multiply(powers[k - 1], powers[1], powers[k]);
  if (halvings == 0) return 0;

  // Needless squarings lose accuracy, and the powers of a matrix that is far from normal grow much more slowly than its
  // norm suggests (Al-Mohy and Higham, 2009). The floor covers what may have underflowed.
  const auto bound = [&](int k) { return one_norm(powers[k]) + std::numeric_limits<RealOf<T>>::min(); };
  const double growth = std::max(std::cbrt(bound(3)), std::sqrt(std::sqrt(bound(4))));
  const int spared = std::clamp(-std::ilogb(growth) - 1, 0, halvings);
  for (int k = 1; k <= kBlock && spared > 0; ++k) scale_by_power_of_two(powers[k], k * spared);
  return halvings - spared;
}

}  // namespace

TensorList kernel(const MatrixExp& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, []<class T>(const Matrices<T>& m) {
    constexpr int kTerms = std::same_as<RealOf<T>, float> ? 12 : 20;
    const Matrix<T> a = m.operand(0);
    const double norm = one_norm(a);
    if (!a.is_finite() || std::isinf(norm)) return m.result(0).fill_with_nan();
    Powers<T> powers;
    for (Matrix<T>& power : powers) power = m.scratch.matrix(a.rows, a.rows);
    const int squarings = scaled_powers(a, norm, powers);

    Matrix<T> total = m.scratch.matrix(a.rows, a.rows);
    Matrix<T> product = m.scratch.matrix(a.rows, a.rows);
    product.fill(0);
    for (int first = kTerms - kBlock; first >= 0; first -= kBlock) {
      total.assign([&](int64_t i, int64_t j) {
        T element = product(i, j);
        for (int k = kBlock - 1; k >= 0; --k)
          element += static_cast<RealOf<T>>(kInverseFactorials[first + k]) * powers[k](i, j);
        return element;
      });
      if (first > 0) multiply(total, powers[kBlock], product);
    }
    for (int k = 0; k < squarings; ++k) {
      multiply(total, total, product);
      std::swap(total, product);
    }
    m.result(0).assign(total);
  });
}

}  // namespace lamina::internal::backend
