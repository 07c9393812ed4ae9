#pragma once

#include <lamina/transforms/jit.h>
#include <lamina/transforms/sparse/sparse_matrix.h>
#include <lamina/transforms/tree/ravel.h>

#include <memory>
#include <utility>

namespace lamina {
namespace internal {

class Compression;

/// How the entries of one function's Jacobian or Hessian are computed.
class SparsePlan {
 public:
  /// The program takes the unknowns as a vector, and then any other tensors. `supplied` may be null.
  SparsePlan(const StagedProgram& f, bool is_hessian, const SparseMatrix* supplied);

  int64_t num_colors() const;
  const SparseMatrix& structure() const { return structure_; }

  /// `f` is the same function, of the vector alone.
  Tensor entries(absl::FunctionRef<Tensor(const Tensor&)> f, const Tensor& x) const;

 private:
  void check_entries(absl::FunctionRef<Tensor(const Tensor&)> f, const Tensor& x, const Tensor& entries) const;

  bool is_hessian_;
  bool is_supplied_;
  bool has_custom_rules_;
  SparseMatrix structure_;
  std::shared_ptr<const Compression> compression_;
};

void check_sparse_unknown(bool is_hessian, const FlatTree& x);

template <class Entries>
class SparseDerivative {
 public:
  SparseDerivative(const SparsePlan& plan, Entries entries)
      : structure_(plan.structure()), num_colors_(plan.num_colors()), entries_(std::move(entries)) {}

  template <class... Args>
  SparseMatrix operator()(const Args&... args) const {
    SparseMatrix matrix = structure_;
    matrix.values = entries_(args...);
    return matrix;
  }

  /// How many products with the matrix each call computes.
  int64_t num_colors() const { return num_colors_; }

  /// Where the entries are. Its values are undefined.
  const SparseMatrix& pattern() const { return structure_; }

 private:
  SparseMatrix structure_;
  int64_t num_colors_;
  Entries entries_;
};

template <class F, class T, class... Rest>
auto sparse_derivative(Tuning tuning, bool is_hessian, const SparseMatrix* supplied, F& f, const T& x,
                       const Rest&... rest) {
  check_sparse_unknown(is_hessian, FlatTree::of(x));
  const auto raveled = ravel(x);
  const auto on_vector = jit_with(
      tuning,
      [&](const Tensor& vector, const Rest&... others) { return ravel(f(raveled.second(vector), others...)).first; },
      raveled.first, rest...);
  const SparsePlan plan(program_of(on_vector), is_hessian, supplied);
  const auto entries = [&](const T& point, const Rest&... others) {
    return plan.entries([&](const Tensor& vector) { return on_vector(vector, others...); }, ravel(point).first);
  };
  return SparseDerivative(plan, jit_with(tuning, entries, x, rest...));
}

}  // namespace internal

/// A function from arguments like `x, rest...` to the Jacobian of `f` by the first, as a `SparseMatrix`. Its rows and
/// columns are in the order of `ravel`. The pattern is found from the graph of `f`, and holds for all such arguments.
/// As with `jit`, `f` runs here and never again.
template <class F = internal::TensorFunction, class T, class... Rest>
auto sparse_jacobian(F f, const T& x, const Rest&... rest) {
  return internal::sparse_derivative({.code = internal::Code::kNative}, /*is_hessian=*/false, nullptr, f, x, rest...);
}

/// The same with the entries that `pattern` has. Each call tests, with one more product, that none is missing.
template <class F = internal::TensorFunction, class T, class... Rest>
auto sparse_jacobian(F f, const SparseMatrix& pattern, const T& x, const Rest&... rest) {
  return internal::sparse_derivative({.code = internal::Code::kNative}, /*is_hessian=*/false, &pattern, f, x, rest...);
}

/// The Hessian of an `f` that gives one number, with both its triangles.
template <class F = internal::TensorFunction, class T, class... Rest>
auto sparse_hessian(F f, const T& x, const Rest&... rest) {
  return internal::sparse_derivative({.code = internal::Code::kNative}, /*is_hessian=*/true, nullptr, f, x, rest...);
}

template <class F = internal::TensorFunction, class T, class... Rest>
auto sparse_hessian(F f, const SparseMatrix& pattern, const T& x, const Rest&... rest) {
  return internal::sparse_derivative({.code = internal::Code::kNative}, /*is_hessian=*/true, &pattern, f, x, rest...);
}

}  // namespace lamina
