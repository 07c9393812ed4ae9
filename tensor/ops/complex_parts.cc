// Linear and bilinear primitives on complex tensors, by real primitives. Kernels and the compiler both use these.

#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {
namespace {

using Parts = std::optional<TensorList>;

/// Applies `p` with one more dim, last: the two parts of each complex operand, or one of size 1.
Parts with_pair_dim(Primitive p, std::span<Tensor> operands) {
  for (Tensor& x : operands) x = is_complex(x.dtype()) ? as_pairs(std::move(x)) : unsqueeze(x, -1);
  return from_pairs(std::move(dispatch(p, operands)[0]));
}

Parts from_four_products(Primitive p, std::span<const Tensor> x) {
  const auto product = [&](Tensor a, Tensor b) { return apply_primitive(p, std::move(a), std::move(b)); };
  return complex(product(real(x[0]), real(x[1])) - product(imag(x[0]), imag(x[1])),
                 product(real(x[0]), imag(x[1])) + product(imag(x[0]), real(x[1])));
}

template <class P>
Parts on_parts(const P& p, std::span<Tensor> x) {
  if constexpr (kIsOneOf<P, Narrow, Assemble, Gather, Put, Sum, Where, Detach, Nondifferentiable>) {
    return with_pair_dim(p, x);
  } else if constexpr (kIsOneOf<P, Reshape, Expand, ScatterAdd>) {
    P longer = p;
    longer.shape.push_back(2);
    return with_pair_dim(longer, x);
  } else if constexpr (kIsOneOf<P, Cross, Convolution>) {
    return from_four_products(p, x);
  } else {
    return std::nullopt;
  }
}

Parts on_parts(const Permute& p, std::span<Tensor> x) {
  Permute longer = p;
  longer.dims.push_back(x[0].dim());
  return with_pair_dim(longer, x);
}

Parts on_parts(const StandIn& p, std::span<Tensor> x) { return from_pairs(apply_primitive(p, as_pairs(x[0]), x[1])); }

Parts on_parts(const ProductSum& /*p*/, std::span<Tensor> x) { return x[0] * x[1] + x[2] * x[3]; }

Parts on_parts(const Unary& p, std::span<Tensor> x) {
  if (p.function == Unary::kNeg) return with_pair_dim(p, x);
  if (p.function != Unary::kExp) return std::nullopt;
  const Tensor size = exp(real(x[0]));
  const Tensor turn = imag(x[0]);
  // A size of 0 or infinity must not meet an undefined angle or a sine of 0.
  const Tensor defined = where(eq(size, 0), 0, turn);
  return complex(size * cos(defined), where(eq(turn, 0), turn, size * sin(defined)));
}

Parts on_parts(const Binary& p, std::span<Tensor> x) {
  return p.function == Binary::kAdd || p.function == Binary::kSub ? with_pair_dim(p, x) : std::nullopt;
}

// Each element of the smaller operand becomes the 2 by 2 matrix that multiplies a pair by it.
Parts on_parts(const Contract& p, std::span<Tensor> x) {
  const bool swaps = x[0].numel() < x[1].numel();
  const Tensor& small = x[swaps ? 0 : 1];
  Contract paired{swaps ? p.rhs : p.lhs, swaps ? p.lhs : p.rhs, p.result};
  int label = 0;
  for (const int used : concatenated(p.lhs, p.rhs)) label = std::max(label, used + 1);
  paired.lhs.push_back(label);
  paired.rhs.push_back(label);
  paired.rhs.push_back(label + 1);
  paired.result.push_back(label + 1);
  const Tensor matrices = stack({as_pairs(small), stack({-imag(small), real(small)}, -1)}, -2);
  return from_pairs(apply_primitive(paired, as_pairs(x[swaps ? 1 : 0]), matrices));
}

}  // namespace

std::optional<TensorList> apply_to_parts(Primitive primitive, std::span<Tensor> operands) {
  return primitive.visit([&](const auto& p) { return on_parts(p, operands); });
}

}  // namespace lamina::internal
