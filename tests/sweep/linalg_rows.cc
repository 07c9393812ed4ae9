#include <limits>

#include "sweep/row.h"

namespace lamina::test {
namespace {

using namespace linalg;

constexpr double kInf = std::numeric_limits<double>::infinity();

Tensor mt(const Tensor& a) { return transpose(a, -2, -1); }

/// Near diag(1, 2, ...), so that it is well conditioned, and its eigenvalues and singular values lie apart.
Tensor near_steps(const Tensor& x) {
  return x / 12 + eye(x.size(-2), x.size(-1), x.dtype()) * arange(1, x.size(-1) + 1, x.dtype());
}

Input regular(const Shape& shape) { return made_by(near_steps, shape); }

/// Its rows are reversed, so that elimination has to swap them.
Input pivoted(const Shape& shape) {
  return made_by([](const Tensor& x) { return flip(near_steps(x), -2); }, shape);
}

Tensor symmetric(const Tensor& a) { return (a + conj(mt(a))) / 2; }

/// A matrix of rank 2, however its factors move.
Tensor of_rank_two(const Tensors& x) { return matmul(x[0], x[1]); }

/// The factors without their arbitrary signs.
Tensors unsigned_factors(const EighResult& e) {
  return {e.eigenvalues, e.eigenvectors * narrow(e.eigenvectors, -2, 0, 1)};
}

Tensors unsigned_factors(const SvdResult& f) {
  const Tensor u = narrow(f.u, -1, 0, f.s.size(-1));
  const Tensor v = narrow(mt(f.vh), -1, 0, f.s.size(-1));
  const Tensor first = narrow(u, -2, 0, 1);
  return {u * first, f.s, v * first};
}

const Rows kLinalgRows = {
    {"linalg.solve", OP(solve(x[0], x[1])), {pivoted({3, 3}), real({3, 2})}},
    {"linalg.solve", OP(solve(x[0], x[1])), {pivoted({2, 3, 3}), real({3})}},
    {"linalg.solve", OP(solve(x[0], x[1], false)), {pivoted({3, 3}), real({2, 1, 3})}},
    {"linalg.solve", OP(solve(x[0], x[1])), {real({0, 0}), real({0, 2})}},
    {"linalg.solve_triangular", OP(solve_triangular(x[0], x[1], {.upper = true})), {regular({3, 3}), real({2, 3, 2})}},
    {"linalg.solve_triangular",
     OP(solve_triangular(x[0], x[1], {.left = false, .unitriangular = true})),
     {real({2, 3, 3}), real({2, 3})}},
    {"cholesky_solve", OP(cholesky_solve(x[0], x[1])), {real({3, 2}), regular({3, 3})}},
    {"cholesky_solve", OP(cholesky_solve(x[0], x[1], true)), {real({2, 1}), regular({2, 2})}},
    {"linalg.inv", OP(inv(x[0])), {pivoted({2, 3, 3})}},
    {"linalg.inv_ex", OP(inv_ex(x[0])), {pivoted({2, 2})}},
    {"linalg.solve_ex", OP(solve_ex(x[0], x[1])), {pivoted({2, 2}), real({2})}},
    {"linalg.cholesky_ex", OP(cholesky_ex(symmetric(x[0]))), {regular({2, 2})}},
    {"linalg.generalized_eigh",
     OP(unsigned_factors(generalized_eigh(symmetric(x[0]), symmetric(x[1]) / 8 + eye(2, x[1].dtype())))),
     {regular({2, 2}), real({2, 2})}},
    {"linalg.lu", OP(lu(x[0])), {pivoted({3, 3})}},
    {"linalg.lu", OP(lu(x[0])), {pivoted({2, 3, 2})}},
    {"linalg.lu", OP(lu(x[0])), {pivoted({2, 3})}},
    {"linalg.polar", OP(polar(x[0])), {regular({2, 3, 3})}},
    {"linalg.polar", OP(polar(x[0])), {regular({3, 2})}},
    {"linalg.polar", OP(polar(x[0])), {regular({2, 3})}},
    {"linalg.pinv", OP(pinv(x[0])), {regular({3, 2})}},
    {"linalg.pinv", OP(pinv(x[0])), {regular({2, 2, 3})}},
    {"linalg.pinv", OP(pinv(of_rank_two(x), {.rtol = 1e-4})), {regular({4, 2}), regular({2, 3})}},
    {"linalg.lstsq", OP(lstsq(x[0], x[1], 1e-4)), {regular({4, 2}), real({4, 2})}},
    {"linalg.lstsq", OP(lstsq(of_rank_two(x), x[2], 1e-4).solution), {regular({3, 2}), regular({2, 4}), real({3})}},

    {"linalg.det", OP(det(x[0])), {real({2, 3, 3})}},
    {"linalg.det", OP(det(x[0])), {real({1, 1})}},
    {"linalg.det", OP(det(x[0])), {real({0, 0})}},
    {"linalg.slogdet", OP(slogdet(x[0])), {pivoted({2, 3, 3})}},
    {"linalg.matrix_exp", OP(matrix_exp(x[0])), {between(-1, 1, {2, 3, 3})}},
    {"linalg.matrix_function", OP(matrix_function(x[0], sqrt)), {regular({2, 3, 3})}},
    {"linalg.matrix_function",
     OP(matrix_function(x[0], [&](const Tensor& w) { return sin(x[1] * w); })),
     {real({3, 3}), real({})}},

    {"linalg.cholesky", OP(cholesky(symmetric(x[0]))), {regular({2, 3, 3})}},
    {"linalg.cholesky", OP(cholesky(triu(x[0]), true)), {regular({3, 3})}},
    {"linalg.qr", OP(qr(x[0])), {regular({2, 4, 2})}},
    {"linalg.qr", OP(qr(x[0], kComplete)), {regular({2, 3})}},
    {"linalg.qr", OP(qr(x[0], kComplete).r), {regular({3, 2})}},
    {"linalg.qr", OP(qr(x[0], kROnly)), {regular({3, 3})}},
    {"linalg.eigh", OP(unsigned_factors(eigh(symmetric(x[0])))), {regular({2, 3, 3})}},
    {"linalg.eigh", OP(unsigned_factors(eigh(triu(x[0]), kUpper))), {regular({3, 3})}},
    {"linalg.eigvalsh", OP(eigvalsh(symmetric(x[0]))), {regular({3, 3})}},
    {"linalg.svd", OP(unsigned_factors(svd(x[0], false))), {regular({2, 3, 2})}},
    {"linalg.svd", OP(unsigned_factors(svd(x[0]))), {regular({2, 4})}},
    {"linalg.svd", OP(unsigned_factors(svd(x[0]))), {regular({3, 3})}},
    {"linalg.svdvals", OP(svdvals(x[0])), {regular({3, 2})}},

    {"linalg.vector_norm", OP(vector_norm(x[0])), {real({2, 3})}},
    {"linalg.vector_norm", OP(vector_norm(x[0], 1, 0)), {real({2, 3})}},
    {"linalg.vector_norm", OP(vector_norm(x[0], 3, -1, true)), {real({2, 3})}},
    {"linalg.vector_norm", OP(vector_norm(x[0], 0.5)), {positive({3})}},
    {"linalg.vector_norm", OP(vector_norm(x[0], -2, 0)), {positive({3, 2})}},
    {"linalg.vector_norm", OP(vector_norm(x[0], 0)), {real({3})}},
    {"linalg.vector_norm", OP(vector_norm(x[0], -kInf)), {real({3})}},
    {"linalg.matrix_norm", OP(matrix_norm(x[0])), {real({2, 2, 3})}},
    {"linalg.matrix_norm", OP(matrix_norm(x[0], kNuc)), {regular({2, 3})}},
    {"linalg.matrix_norm", OP(matrix_norm(x[0], -2)), {regular({3, 2})}},
    {"linalg.matrix_norm", OP(matrix_norm(x[0], 1, {2, 0}, true)), {real({2, 2, 3})}},
    {"linalg.matrix_norm", OP(matrix_norm(x[0], kInf)), {real({2, 3})}},
};

}  // namespace
}  // namespace lamina::test
