// Write a = V (W + E) Vᵀ, with V and the diagonal W constant. Then E is zero but carries all derivatives, and
//
//     f(W + E)[i, j] = f(W)[i, j] + f[i, j] E[i, j] + Σ f[i, k, j] E[i, k] E[k, j] + ...
//
// where f[...] are divided differences of f at those eigenvalues (Daleckii and Krein, 1965). Each transform that tracks
// `a` can differentiate it once, so the series may stop at their number, and nothing needs `f` after the call.
#include <lamina/functorch/introspection.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/factorizations.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/jvp.h>
#include <lamina/transforms/matrix_function.h>
#include <lamina/transforms/vmap.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

namespace lamina::internal {
namespace {

using Function = absl::FunctionRef<Tensor(const Tensor&)>;

constexpr const char* kName = "linalg::matrix_function";

/// Terms of Taylor's series, after the first, that stand in for a quotient of close numbers.
constexpr int kExtraTerms = 2;

/// The k-th derivative of `f` at `x` over k!, for k from 0 to `order`.
std::vector<Tensor> taylor_coefficients(Function f, const Tensor& x, int order) {
  if (order == 0) {
    const Tensor y = f(x);
    const Call call(kName);
    if (y.shape() != x.shape()) fail("f must be elementwise, but turned shape ", x.shape(), " into ", y.shape(), ".");
    return {y.to(x.dtype())};
  }
  const auto lower = [&](const Tensor& point) { return taylor_coefficients(f, point, order - 1); };
  auto [coefficients, slopes] = jvp(lower, std::make_tuple(x), std::make_tuple(ones_like(x)));
  coefficients.push_back(slopes.back() / order);
  return std::move(coefficients);
}

/// For each tuple of indices, in row-major order and then sorted: its ends, and the positions of the tuples that are
/// left without its last or its first index.
struct SortedTuples {
  SortedTuples(int64_t size, int length) {
    Shape shape;
    shape.resize(length, size);
    check_shape(shape);
    std::array<std::vector<int64_t>, 4> columns;
    for (int64_t position = 0; position < numel_of(shape); ++position) {
      Shape tuple;
      for (int64_t rest = position; rank_of(tuple) < length; rest /= size) tuple.push_back(rest % size);
      std::ranges::sort(tuple);
      const auto position_from = [&](int start) {
        int64_t result = 0;
        for (int i = start; i < start + length - 1; ++i) result = result * size + tuple[i];
        return result;
      };
      columns[0].push_back(tuple.front());
      columns[1].push_back(tuple.back());
      columns[2].push_back(position_from(0));
      columns[3].push_back(position_from(1));
    }
    first = tensor(columns[0]);
    last = tensor(columns[1]);
    head = tensor(columns[2]);
    tail = tensor(columns[3]);
  }

  Tensor first, last, head, tail;
};

/// The divided differences of one order after another, at every tuple of the ascending `nodes`, along the last dim.
class DividedDifferences {
 public:
  DividedDifferences(const Tensor& nodes, std::vector<Tensor> coefficients)
      : nodes_(nodes), coefficients_(std::move(coefficients)), table_(coefficients_[0]) {
    const Tensor slope = finite_or_zero(detach(coefficients_[1]));
    error_ = (abs(detach(table_)) + abs(slope) * largest_size(nodes, -1)) * (4 * epsilon_of(nodes.dtype()));
    for (Tensor& weight : weights_) weight = zeros_like(nodes);
  }

  /// The quotient cancels between close nodes, while the series fails between far ones and across kinks. The series is
  /// taken just where it is within the quotient's rounding error.
  const Tensor& next() {
    const SortedTuples tuples(nodes_.size(-1), ++order_ + 1);
    const Tensor spread = at(nodes_, tuples.last) - at(nodes_, tuples.first);
    const Tensor coincide = eq(spread, 0);
    const Tensor divisor = where(coincide, 1, spread);
    const Tensor quotient = (at(table_, tuples.tail) - at(table_, tuples.head)) / divisor;
    const Tensor quotient_error = (at(error_, tuples.tail) + at(error_, tuples.head)) / divisor;

    Tensor series = at(coefficients_[order_], tuples.first);
    for (int k = 0; k < kExtraTerms; ++k) {
      weights_[k] = at(weights_[k], tuples.head) + (k == 0 ? spread : spread * weights_[k - 1]);
      series += at(finite_or_zero(coefficients_[order_ + k + 1]), tuples.first) * weights_[k];
    }
    const Tensor disagreement = abs(detach(series) - detach(quotient));
    // Far nodes never take it: it can agree by chance while its derivatives by what f captures do not.
    const double reach = 4 * std::pow(epsilon_of(nodes_.dtype()), 1.0 / (order_ + kExtraTerms + 1));
    const Tensor close = spread <= maximum(largest_size(nodes_, -1), 1) * reach;
    const Tensor use_series = logical_or(coincide, logical_and(close, disagreement <= quotient_error));
    table_ = where(use_series, series, quotient);
    // Where the series agrees only because the quotient is all noise, its own last term says how good it is.
    const Tensor last_term = abs(at(finite_or_zero(detach(coefficients_[order_ + kExtraTerms])), tuples.first));
    const Tensor series_error = last_term * weights_.back() + abs(detach(series)) * (4 * epsilon_of(nodes_.dtype()));
    error_ = where(use_series, where(coincide, series_error, minimum(series_error, quotient_error)), quotient_error);
    return table_;
  }

 private:
  static Tensor at(const Tensor& x, const Tensor& positions) { return index_select(x, -1, positions); }
  static Tensor finite_or_zero(const Tensor& x) { return where(isfinite(x), x, 0); }

  Tensor nodes_;
  std::vector<Tensor> coefficients_;
  int order_ = 0;
  Tensor table_;
  Tensor error_;
  // The complete homogeneous polynomials, from degree 1, in a tuple's distances from its first node.
  std::array<Tensor, kExtraTerms> weights_;
};

/// The terms of the series from the first order to `order`. Their value is zero.
Tensor perturbation(const Tensor& e, DividedDifferences differences, int order) {
  const Shape batch = batch_shape(e);
  const int64_t n = e.size(-1);
  Tensor total = zeros_like(e);
  Tensor paths;  // For each row, list of indices between and column, the product of E along that path.
  int64_t between = 1;
  for (int k = 1; k <= order; ++k, between *= n) {
    const Shape shape = joined(batch, {n, between, n});
    paths = reshape(k == 1 ? e : as_column(paths) * unsqueeze(unsqueeze(e, -3), -3), shape);
    const Tensor table = reshape(differences.next(), shape).to(e.dtype());
    // Where f is not smooth enough, as sqrt is at 0, the derivative is NaN but the value must not be.
    const Tensor finite = isfinite(table);
    total += sum(nondifferentiable_where(logical_not(finite), paths) * where(finite, table, 0), -2);
  }
  return total;
}

}  // namespace

Tensor apply_to_spectrum(const Tensor& a, Function f) {
  std::optional<Call> call(std::in_place, kName);
  const Tensor symmetric = symmetric_part(as_square_matrices(a));
  const Tensor constant = detach(symmetric);
  const auto [values, v] = linalg::eigh(constant);
  const Tensor nodes = values.to(kFloat64);
  const int order =
      static_cast<int>(std::ranges::count(layers(symmetric), LayerKind::kGradTracking, &TensorLayer::kind));

  call.reset();
  // Mapping keeps `f` from treating one eigenvalue differently from another.
  const auto expand_f = [&](const Tensor& x) {
    return taylor_coefficients(f, x, order == 0 ? 0 : order + kExtraTerms);
  };
  std::vector<Tensor> coefficients = vmap(expand_f, {.in_dims = -1, .out_dims = -1})(nodes);
  call.emplace(kName);

  const Tensor scaled = v * as_row(coefficients[0].to(v.dtype()));
  if (order == 0) return matmul(scaled, transposed(v));
  const Tensor e = matmul(transposed(v), matmul(symmetric - constant, v));
  const Tensor change = perturbation(e, DividedDifferences(nodes, std::move(coefficients)), order);
  return matmul(scaled + matmul(v, change), transposed(v));
}

}  // namespace lamina::internal
