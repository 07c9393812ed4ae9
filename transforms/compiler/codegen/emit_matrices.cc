// Each example can have its own pivots, so rows are exchanged by choosing between them, which works in vectors too.
#include <lamina/transforms/compiler/codegen/emit.h>
#include <lamina/transforms/compiler/codegen/formulas.h>
#include <lamina/transforms/compiler/codegen/work.h>

#include <algorithm>
#include <array>
#include <numbers>
#include <utility>

namespace lamina::internal::codegen {
namespace {

struct Matrix {
  Symbol operator()(Symbol i, Symbol j) const { return read(*at, array, std::array{i, j}); }
  void set(Symbol i, Symbol j, Symbol value) const { write(*at, array, std::array{i, j}, value); }
  Matrix transposed() const { return {at, permuted(array, {1, 0})}; }
  int64_t rows() const { return array.shape[0]; }
  int64_t columns() const { return array.shape[1]; }

  const Context* at;
  Array array;
};

/// The work on one matrix of a batch.
class MatrixWork {
 public:
  /// Calls `body` for each matrix, and gives the results.
  static Arrays for_each(Operation& op, absl::FunctionRef<void(const MatrixWork&)> body) {
    constexpr int64_t kMostAlwaysUnrolled = 64;
    const int64_t extent = extent_of(op.graph, op.node);
    const bool is_unrolled =
        (extent <= kMostAlwaysUnrolled && !op.at.draft->machine.ignores_cost) || op.at.unrolls(extent);
    for (Array& operand : op.operands) operand = is_unrolled ? operand : in_memory(op.at, operand);
    Arrays results;
    for (int i = 0; i < std::ssize(op.node.results); ++i) results.push_back(writable(op.at, op.type(i), is_unrolled));
    const Shape& shape = op.type().shape;
    const Shape batch(shape.begin(), shape.begin() + rank_of(op.operands[0].shape) - 2);
    for_each_index(op.at, is_unrolled, batch,
                   [&](const Symbols& index) { body(MatrixWork(op, results, index, is_unrolled)); });
    for (const Array& result : results) seal(op.at, result);
    return results;
  }

  Matrix operand(int i) const { return one_of(op_.operands[i]); }
  Matrix result(int i = 0) const { return one_of(results_[i]); }
  Symbol integer(int64_t number) const { return op_.at.code().integer(number); }
  Symbol number(double value) const { return op_.at.code().number(value, op_.operands[0].dtype); }
  Cell cell(Symbol first) const { return {op_.at, is_unrolled_, first}; }
  void fail_if(Symbol condition, const char* cause) const { op_.at.code().fail_if(condition, op_.failure(cause)); }

  Matrix scratch(int64_t rows, int64_t columns, DType dtype) const {
    return {&op_.at, writable(op_.at, {{rows, columns}, dtype}, is_unrolled_)};
  }
  void assign(const Matrix& to, const Matrix& from) const { copy(op_.at, to.array, from.array); }

  Matrix copy_of(const Matrix& a) const {
    Matrix copied = scratch(a.rows(), a.columns(), a.array.dtype);
    assign(copied, a);
    return copied;
  }

  void each(Symbol begin, Symbol end, absl::FunctionRef<void(Symbol)> body) const {
    for_range(op_.at, is_unrolled_, begin, end, (op_.operands[0].shape.back() + 1) / 2, body);
  }
  void each(Symbol begin, int64_t end, absl::FunctionRef<void(Symbol)> body) const { each(begin, integer(end), body); }
  void each(int64_t count, absl::FunctionRef<void(Symbol)> body) const {
    for_range(op_.at, is_unrolled_, integer(0), integer(count), count, body);
  }

 private:
  MatrixWork(const Operation& op, const Arrays& results, const Symbols& index, bool is_unrolled)
      : op_(op), results_(results), index_(index), is_unrolled_(is_unrolled) {}

  /// A number for each matrix is seen as a matrix too.
  Matrix one_of(Array all) const {
    for (const Symbol i : index_) all = without_unit_dim(slice(std::move(all), 0, i), 0);
    return {&op_.at, all.shape.empty() ? expanded(all, {1, 1}) : all};
  }

  const Operation& op_;
  const Arrays& results_;
  const Symbols& index_;
  bool is_unrolled_;
};

/// Factors `a` in place with partial pivoting, exchanges the rows of `order` alike, and gives the sign of that.
Symbol factor_lu(const MatrixWork& m, const Matrix& a, const Matrix& order) {
  const int64_t n = a.rows();
  Cell sign = m.cell(m.number(1));
  m.each(n, [&](Symbol i) { order.set(i, m.integer(0), i); });
  m.each(n, [&](Symbol k) {
    Cell row = m.cell(k);
    Cell largest = m.cell(size_of(a(k, k)));
    m.each(k + 1, n, [&](Symbol i) {
      const Symbol is_larger = size_of(a(i, k)) > largest.get();
      row.set(where(is_larger, i, row.get()));
      largest.set(where(is_larger, size_of(a(i, k)), largest.get()));
    });
    sign.set(where(equal(row.get(), k), sign.get(), -sign.get()));
    m.each(k + 1, n, [&](Symbol i) {
      const Symbol is_pivot = equal(row.get(), i);
      for (const Matrix* x : {&a, &order}) {
        m.each(x->columns(), [&](Symbol j) {
          const Symbol upper = (*x)(k, j);
          const Symbol lower = (*x)(i, j);
          x->set(k, j, where(is_pivot, lower, upper));
          x->set(i, j, where(is_pivot, upper, lower));
        });
      }
    });
    const Symbol pivot = a(k, k);
    m.each(k + 1, n, [&](Symbol i) {
      const Symbol factor = a(i, k) / where(equal(pivot, 0), pivot.like(1), pivot);
      a.set(i, k, factor);
      m.each(k + 1, n, [&](Symbol j) { a.set(i, j, a(i, j) - factor * a(k, j)); });
    });
  });
  return sign.get();
}

/// Replaces `b` with the solution of the triangular system.
void substitute(const MatrixWork& m, const Matrix& a, bool upper, bool unit, const Matrix& b) {
  const int64_t n = a.rows();
  m.each(b.columns(), [&](Symbol j) {
    m.each(n, [&](Symbol step) {
      const Symbol i = upper ? m.integer(n - 1) - step : step;
      Cell rest = m.cell(b(i, j));
      m.each(upper ? i + 1 : m.integer(0), upper ? m.integer(n) : i,
             [&](Symbol k) { rest.set(rest.get() - a(i, k) * b(k, j)); });
      b.set(i, j, unit ? rest.get() : rest.get() / a(i, i));
    });
  });
}

/// Row i of `to` becomes row `order[i]` of `from`, or with `undoes` the other way round.
void shuffle_rows(const MatrixWork& m, const Matrix& to, const Matrix& from, const Matrix& order, bool undoes) {
  const Symbol first = m.integer(0);
  m.each(to.columns(), [&](Symbol j) {
    m.each(to.rows(), [&](Symbol i) {
      Cell value = m.cell(from(first, j));
      m.each(m.integer(1), to.rows(), [&](Symbol k) {
        value.set(where(undoes ? equal(order(k, first), i) : equal(order(i, first), k), from(k, j), value.get()));
      });
      to.set(i, j, value.get());
    });
  });
}

/// Scales by this keep a product of many numbers, or a sum of squares, in the range of float64.
constexpr double kLeap = 0x1p600;
constexpr double kFarFromOne = 0x1p500;

/// The Euclidean norm of column `j`, from row `first` on.
Symbol column_norm(const MatrixWork& m, const Matrix& a, Symbol first, Symbol j) {
  Cell largest = m.cell(cast(m.number(0), kFloat64));
  m.each(first, a.rows(), [&](Symbol i) { largest.set(larger(largest.get(), cast(size_of(a(i, j)), kFloat64))); });
  const Symbol size = largest.get();
  const Symbol scale =
      where(size > kFarFromOne, size.like(1 / kLeap), where(size < 1 / kFarFromOne, size.like(kLeap), size.like(1)));
  Cell squares = m.cell(size.like(0));
  m.each(first, a.rows(),
         [&](Symbol i) { squares.set(squares.get() + unary(Unary::kSquare, cast(a(i, j), kFloat64) * scale)); });
  return cast(unary(Unary::kSqrt, squares.get()) / scale, a.array.dtype);
}

/// Applies the reflection in column `k` of `packed`, whose element k is taken as 1, to the columns of `x` from `first`
/// on.
void reflect(const MatrixWork& m, const Matrix& packed, Symbol k, Symbol strength, const Matrix& x, Symbol first) {
  m.each(first, x.columns(), [&](Symbol j) {
    Cell along = m.cell(x(k, j));
    m.each(k + 1, x.rows(), [&](Symbol i) { along.set(multiply_add(packed(i, k), x(i, j), along.get())); });
    const Symbol amount = strength * along.get();
    x.set(k, j, x(k, j) - amount);
    m.each(k + 1, x.rows(), [&](Symbol i) { x.set(i, j, multiply_add(packed(i, k), -amount, x(i, j))); });
  });
}

}  // namespace

Arrays emit(const Lu& /*p*/, Operation& op) {
  return MatrixWork::for_each(op, [&](const MatrixWork& m) {
    const Matrix lu = m.result(0);
    m.assign(lu, m.operand(0));
    factor_lu(m, lu, m.result(1));
  });
}

Arrays emit(const Solve& p, Operation& op) {
  return MatrixWork::for_each(op, [&](const MatrixWork& m) {
    const Matrix lu = p.transposed ? m.operand(2).transposed() : m.operand(2);
    const Matrix x = p.transposed ? m.copy_of(m.operand(1)) : m.result();
    if (!p.transposed) shuffle_rows(m, x, m.operand(1), m.operand(3), /*undoes=*/false);
    substitute(m, lu, /*upper=*/false, /*unit=*/!p.transposed, x);
    substitute(m, lu, /*upper=*/true, /*unit=*/p.transposed, x);
    if (p.transposed) shuffle_rows(m, m.result(), x, m.operand(3), /*undoes=*/true);
  });
}

Arrays emit(const SolveTriangular& p, Operation& op) {
  return MatrixWork::for_each(op, [&](const MatrixWork& m) {
    m.assign(m.result(), m.operand(1));
    substitute(m, m.operand(0), p.upper, p.unit, m.result());
  });
}

Arrays emit(const Determinant& p, Operation& op) {
  return MatrixWork::for_each(op, [&](const MatrixWork& m) {
    const Matrix lu = m.copy_of(m.operand(0));
    const DType dtype = lu.array.dtype;
    Cell fraction = m.cell(cast(factor_lu(m, lu, m.scratch(lu.rows(), 1, kInt64)), kFloat64));
    // The exponent is kept apart, since a partial product can overflow when the whole does not.
    Cell leaps = m.cell(fraction.get().like(0));
    const auto tamed = [&](Symbol x) {
      const Symbol is_huge = size_of(x) > kFarFromOne;
      const Symbol is_tiny = size_of(x) < 1 / kFarFromOne;
      leaps.set(leaps.get() + cast(is_huge, kFloat64) - cast(is_tiny, kFloat64));
      return x * where(is_huge, x.like(1 / kLeap), where(is_tiny, x.like(kLeap), x.like(1)));
    };
    m.each(lu.rows(), [&](Symbol k) { fraction.set(tamed(fraction.get() * tamed(cast(lu(k, k), kFloat64)))); });
    Symbol value = fraction.get();
    const Symbol count = leaps.get();
    const auto give = [&](int result, Symbol x) { m.result(result).set(m.integer(0), m.integer(0), cast(x, dtype)); };
    if (p.log) {
      give(0, where(size_of(value) > 0, unary(Unary::kSign, value), size_of(value)));
      give(1, unary(Unary::kLog, size_of(value)) + count * std::log(kLeap));
      return;
    }
    // After three leaps, any number has left the range.
    for (const double done : {0.0, 1.0, 2.0})
      value =
          value * where(count > done, value.like(kLeap), where(count < -done, value.like(1 / kLeap), value.like(1)));
    give(0, value);
  });
}

Arrays emit(const Cholesky& /*p*/, Operation& op) {
  return MatrixWork::for_each(op, [&](const MatrixWork& m) {
    const Matrix a = m.operand(0);
    const Matrix factor = m.result();
    const auto reduced = [&](Symbol i, Symbol k) {
      Cell rest = m.cell(a(i, k));
      m.each(m.integer(0), k, [&](Symbol j) { rest.set(rest.get() - factor(i, j) * factor(k, j)); });
      return rest.get();
    };
    m.each(a.rows(), [&](Symbol k) {
      const Symbol pivot = reduced(k, k);
      const Symbol root = where(both(pivot > 0, pivot < INFINITY), unary(Unary::kSqrt, pivot), m.number(NAN));
      factor.set(k, k, root);
      m.each(k + 1, a.rows(), [&](Symbol i) {
        factor.set(i, k, reduced(i, k) / root);
        factor.set(k, i, m.number(0));
      });
    });
  });
}

// Householder's method, with LAPACK's signs.
Arrays emit(const Qr& /*p*/, Operation& op) {
  return MatrixWork::for_each(op, [&](const MatrixWork& m) {
    const Matrix a = m.copy_of(m.operand(0));
    const int64_t count = std::min(a.rows(), a.columns());
    const Matrix strengths = m.scratch(count, 1, a.array.dtype);
    const Symbol first = m.integer(0);
    m.each(count, [&](Symbol k) {
      const Symbol top = a(k, k);
      const Symbol below = column_norm(m, a, k + 1, k);
      const Symbol length = binary(Binary::kHypot, top, below);
      const Symbol is_done = equal(below, 0);
      const Symbol diagonal = where(is_done, top, where(either(top < 0, 1 / top < 0), length, -length));
      m.each(k + 1, a.rows(), [&](Symbol i) { a.set(i, k, a(i, k) / where(is_done, top.like(1), top - diagonal)); });
      strengths.set(k, first, where(is_done, top.like(0), (diagonal - top) / diagonal));
      a.set(k, k, diagonal);
      reflect(m, a, k, strengths(k, first), a, k + 1);
    });
    const Matrix q = m.result(0);
    const Matrix r = m.result(1);
    m.each(r.rows(),
           [&](Symbol i) { m.each(r.columns(), [&](Symbol j) { r.set(i, j, where(i <= j, a(i, j), m.number(0))); }); });
    m.each(q.rows(),
           [&](Symbol i) { m.each(q.columns(), [&](Symbol j) { q.set(i, j, cast(equal(i, j), q.array.dtype)); }); });
    m.each(count, [&](Symbol step) {
      const Symbol k = m.integer(count - 1) - step;
      reflect(m, a, k, strengths(k, first), q, k);
    });
  });
}

}  // namespace lamina::internal::codegen
