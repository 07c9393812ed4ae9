// Complex tensors go in and out of these rows as pairs. complex_test.cc runs all other rows on complex tensors too.
#include "sweep/row.h"

namespace lamina::test {
namespace {

Tensor z_of(const Tensor& pairs) { return view_as_complex(pairs); }

/// The results as real tensors of the dtype of the argument `like`.
Tensors parts_of(Tensors results, const Tensor& like) {
  for (Tensor& y : results) y = (is_complex(y.dtype()) ? view_as_real(y) : y).to(like.dtype());
  return results;
}

/// `OP` for an expression whose results can be complex.
#define PARTS(...) +[](const Tensors& x) { return parts_of(tree_leaves(__VA_ARGS__), x[0]); }

/// Near a diagonal matrix whose entries lie apart, in both parts.
Input spread_pairs(const Shape& shape) {
  const auto spread = [](const Tensor& x) {
    return x / 12 + unsqueeze(eye(x.size(-3), x.size(-2), x.dtype()) * arange(1, x.size(-2) + 1, x.dtype()), -1);
  };
  return made_by(spread, shape);
}

Input spread_real(int64_t n) {
  return made_by([](const Tensor& x) { return x / 12 + diag(arange(1, x.size(0) + 1, x.dtype())); }, {n, n});
}

Tensor hermitian(const Tensor& a) { return (a + conj(transpose(a, -2, -1))) / 2; }

/// Sorted by their real parts, since their order is arbitrary.
Tensors in_order(const linalg::EigResult& e) {
  const Tensor order = argsort(lamina::real(e.eigenvalues));
  return {e.eigenvalues[order], index_select(e.eigenvectors, 1, order)};
}

const Rows kComplexRows = {
    {"real", PARTS(lamina::real(z_of(x[0]))), {real({3, 2})}},
    {"imag", PARTS(imag(z_of(x[0]))), {real({3, 2})}},
    {"conj", PARTS(conj(z_of(x[0]))), {real({3, 2})}},
    {"angle", PARTS(angle(z_of(x[0]))), {real({3, 2})}},
    {"sgn", PARTS(sgn(z_of(x[0]))), {real({3, 2})}},
    {"view_as_real", PARTS(transpose(z_of(x[0]), 0, 1)), {real({2, 3, 2})}},
    {"view_as_complex", PARTS(z_of(transpose(x[0], 0, 1))), {real({2, 3})}},
    {"complex", PARTS(complex(x[0], x[1])), {real({3}), real({2, 1})}},
    {"polar", PARTS(polar(x[0], x[1])), {positive({3}), real({3})}},
    {"vdot", PARTS(vdot(z_of(x[0]), z_of(x[1]))), {real({3, 2}), real({3, 2})}},
    {"complex.abs", PARTS(abs(z_of(x[0]))), {real({3, 2})}},
    {"complex.mul", PARTS(z_of(x[0]) * z_of(x[1])), {real({3, 2}), real({2, 1, 2})}},
    {"complex.div", PARTS(z_of(x[0]) / z_of(x[1])), {real({3, 2}), positive({3, 2})}},
    {"complex.exp", PARTS(exp(z_of(x[0]))), {real({3, 2})}},
    {"complex.log", PARTS(log(z_of(x[0]))), {positive({3, 2})}},
    {"complex.matmul", PARTS(matmul(z_of(x[0]), z_of(x[1]))), {real({2, 3, 2}), real({3, 2, 2})}},
    {"complex.solve", PARTS(linalg::solve(z_of(x[0]), z_of(x[1]))), {spread_pairs({2, 2, 2}), real({2, 2})}},
    {"complex.eigh", PARTS(linalg::eigh(hermitian(z_of(x[0])))), {spread_pairs({3, 3, 2})}},
    {"linalg.eig", PARTS(in_order(linalg::eig(x[0]))), {spread_real(3)}},
    {"linalg.eigvals", PARTS(sum(square(linalg::eigvals(x[0])))), {spread_real(2)}},

    {"fft.fft", PARTS(fft::fft(z_of(x[0]))), {real({2, 3, 2})}},
    {"fft.fft", PARTS(fft::fft(x[0], 17, 0, kOrtho)), {real({4, 2})}},
    {"fft.ifft", PARTS(fft::ifft(z_of(x[0]), 3)), {real({4, 2})}},
    {"fft.rfft", PARTS(fft::rfft(x[0])), {real({2, 6})}},
    {"fft.rfft", PARTS(fft::rfft(x[0], {}, 0, kForward)), {real({5, 2})}},
    {"fft.irfft", PARTS(fft::irfft(z_of(x[0]))), {real({4, 2})}},
    {"fft.irfft", PARTS(fft::irfft(z_of(x[0]), 5)), {real({3, 2})}},
    {"fft.hfft", PARTS(fft::hfft(z_of(x[0]))), {real({3, 2})}},
    {"fft.ihfft", PARTS(fft::ihfft(x[0])), {real({4})}},
    {"fft.fftn", PARTS(fft::fftn(z_of(x[0]))), {real({2, 3, 2})}},
    {"fft.ifftn", PARTS(fft::ifftn(z_of(x[0]))), {real({2, 3, 2})}},
    {"fft.rfftn", PARTS(fft::rfftn(x[0])), {real({2, 3})}},
    {"fft.irfftn", PARTS(fft::irfftn(z_of(x[0]))), {real({2, 3, 2})}},
    {"fft.fft2", PARTS(fft::fft2(z_of(x[0]))), {real({2, 3, 2})}},
    {"fft.ifft2", PARTS(fft::ifft2(z_of(x[0]))), {real({2, 3, 2})}},
    {"fft.rfft2", PARTS(fft::rfft2(x[0])), {real({2, 3})}},
    {"fft.irfft2", PARTS(fft::irfft2(z_of(x[0]))), {real({2, 3, 2})}},
    {"fft.fftshift", OP(fft::fftshift(x[0])), {real({2, 3})}},
    {"fft.ifftshift", OP(fft::ifftshift(x[0], {1})), {real({2, 3})}},
    {"fft.fftfreq", OP(x[0] * fft::fftfreq(3, 0.5, x[0].dtype())), {real({3})}},
    {"fft.rfftfreq", OP(x[0] * fft::rfftfreq(4, 1, x[0].dtype())), {real({3})}},
};

#undef PARTS

}  // namespace
}  // namespace lamina::test
