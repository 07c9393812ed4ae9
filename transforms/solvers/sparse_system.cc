#include <lamina/functorch/bodies/custom_rules.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/transforms/solvers/sparse_system.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>

#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>

namespace lamina::internal {
namespace {

using EigenSparse = Eigen::SparseMatrix<double>;

EigenSparse as_eigen_matrix(const Pattern& pattern, std::span<const double> entries) {
  return Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>>(pattern.rows(), pattern.columns,
                                                                        std::ssize(entries), pattern.offsets.data(),
                                                                        pattern.indices.data(), entries.data());
}

/// Cholesky's factor if the matrix is symmetric and definite, and otherwise L and U.
class Factorization {
 public:
  void factor(const Pattern& pattern, std::span<const double> entries) {
    if (std::ranges::equal(entries, entries_)) return;
    entries_.clear();
    matrix_ = as_eigen_matrix(pattern, entries);
    const bool is_finite = std::ranges::all_of(entries, [](double x) { return std::isfinite(x); });
    kind_ = !is_finite ? kFailed : factor_definite() ? kDefinite : factor_general() ? kGeneral : kFailed;
    entries_.assign(entries.begin(), entries.end());
  }

  /// One step of refinement makes each equation hold on its own scale.
  Eigen::VectorXd solve(const Eigen::VectorXd& b, bool transposed) {
    if (kind_ == kFailed) return Eigen::VectorXd::Constant(b.size(), NAN);
    const Eigen::VectorXd u = substitute(b, transposed);
    const Eigen::VectorXd image = transposed ? Eigen::VectorXd(matrix_.transpose() * u) : Eigen::VectorXd(matrix_ * u);
    return u + substitute(b - image, transposed);
  }

 private:
  bool factor_definite() {
    const EigenSparse mirror = matrix_.transpose();
    const EigenSparse excess = (matrix_ - mirror).cwiseAbs() - 1e-13 * matrix_.cwiseAbs();
    if (!(excess.coeffs() <= 0).all()) return false;
    sign_ = matrix_.coeff(0, 0) < 0 ? -1 : 1;
    if (!cholesky_) cholesky_.emplace().analyzePattern(matrix_);
    cholesky_->factorize(EigenSparse(sign_ * matrix_));
    return cholesky_->info() == Eigen::Success;
  }

  bool factor_general() {
    // Without this, pivoting would favour an equation merely for its units.
    scales_ = (matrix_.cwiseAbs() * Eigen::VectorXd::Ones(matrix_.cols())).cwiseInverse();
    if (!scales_.allFinite()) return false;
    lu_.emplace(EigenSparse(scales_.asDiagonal() * matrix_));
    return lu_->info() == Eigen::Success;
  }

  Eigen::VectorXd substitute(const Eigen::VectorXd& b, bool transposed) {
    if (kind_ == kDefinite) return sign_ * cholesky_.value().solve(b);
    if (transposed) return scales_.cwiseProduct(Eigen::VectorXd(lu_.value().transpose().solve(b)));
    return lu_.value().solve(Eigen::VectorXd(scales_.cwiseProduct(b)));
  }

  enum : uint8_t { kFailed, kDefinite, kGeneral } kind_ = kFailed;
  std::vector<double> entries_;
  EigenSparse matrix_;
  double sign_ = 1;
  std::optional<Eigen::SimplicialLLT<EigenSparse>> cholesky_;
  Eigen::VectorXd scales_;
  std::optional<Eigen::SparseLU<EigenSparse>> lu_;
};

}  // namespace

/// A kernel, which keeps its last factors. Any thread may call it.
class SparseFactors {
 public:
  explicit SparseFactors(Pattern pattern) : pattern_(std::move(pattern)) {}

  const Pattern& pattern() const { return pattern_; }

  /// Both have the same leading dims.
  Tensor solve(const Tensor& entries, const Tensor& b, bool transposed) {
    std::unique_ptr<Factorization> factors = exchange(nullptr);
    if (factors == nullptr) factors = std::make_unique<Factorization>();
    const std::vector<double> matrices = entries.to(kFloat64).to_vector<double>();
    std::vector<double> sides = b.to(kFloat64).to_vector<double>();
    for (int64_t i = 0; i * pattern_.rows() < std::ssize(sides); ++i) {
      factors->factor(pattern_, std::span(matrices).subspan(i * pattern_.indices.size(), pattern_.indices.size()));
      Eigen::Map<Eigen::VectorXd> side(&sides[i * pattern_.rows()], pattern_.rows());
      side = factors->solve(side, transposed);
    }
    exchange(std::move(factors));
    return tensor(sides, b.shape()).to(b.dtype());
  }

 private:
  std::unique_ptr<Factorization> exchange(std::unique_ptr<Factorization> factors) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(last_, std::move(factors));
  }

  Pattern pattern_;
  std::mutex mutex_;
  std::unique_ptr<Factorization> last_;
};

SparseSystem::SparseSystem(Pattern pattern)
    : compression_(color_jacobian(pattern)), factors_(std::make_shared<SparseFactors>(std::move(pattern))) {}

const Pattern& SparseSystem::pattern() const { return factors_->pattern(); }

Tensor SparseSystem::solve(const Tensor& entries, const Tensor& b, bool transposed) const {
  const LeafFunction kernel = [factors = factors_, transposed](const Tensors& operands) {
    const auto function = composite_function("sparse_solve", CompositeFunction::Kind::kKernel, [=](const Tensors& x) {
      return Tensors{factors->solve(x[0], x[1], transposed)};
    });
    function->types = ResultTypes{type_of(operands[1])};
    return apply_to_all(Composite{function}, operands);
  };
  return apply_rules({.name = "sparse_solve", .evaluate = kernel, .vmap = kernel}, {detach(entries), detach(b)})[0];
}

// The work is that of Cholesky's factor of the pattern with its transpose, in a good order.
bool is_cheap_to_factor(const Pattern& pattern) {
  const int32_t size = pattern.rows();
  const double most_work = 1e9 + 4e4 * size;
  EigenSparse diagonal(size, size);
  diagonal.setIdentity();
  const EigenSparse matrix = as_eigen_matrix(pattern, std::vector<double>(pattern.indices.size(), 1));
  const EigenSparse both = matrix + EigenSparse(matrix.transpose()) + diagonal;
  Eigen::PermutationMatrix<Eigen::Dynamic> order;
  Eigen::AMDOrdering<int>()(both.selfadjointView<Eigen::Lower>(), order);
  const Eigen::PermutationMatrix<Eigen::Dynamic> rank = order.inverse();

  // Row k of the factor has an entry at each step of the paths from its own entries up the elimination tree.
  std::vector<int32_t> parent(size, -1), last_visitor(size, -1), entries(size);
  double work = 0;
  for (int32_t k = 0; k < size && work <= most_work; ++k) {
    for (EigenSparse::InnerIterator entry(both, order.indices()[k]); entry; ++entry) {
      for (int32_t i = rank.indices()[entry.index()]; i < k && last_visitor[i] != k; i = parent[i]) {
        if (parent[i] < 0) parent[i] = k;
        last_visitor[i] = k;
        work += 2.0 * ++entries[i];
      }
    }
  }
  return work <= most_work;
}

}  // namespace lamina::internal
