#include <lamina/autograd/forward.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/functorch/taylor/term_rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <bit>

namespace lamina::internal {
namespace {

template <class P, class... Functions>
bool is_function(Primitive primitive, Functions... functions) {
  const P* p = primitive.get_if<P>();
  return p != nullptr && ((p->function == functions) || ...);
}

/// The primitive's derivative at `operands`, along `tangents`.
TensorList slope_along(Primitive primitive, const TermStep& step, const TensorList& operands, TensorList tangents) {
  if (std::ranges::none_of(tangents, &Tensor::defined)) return {};
  const TensorList results = step.results(0);
  return tangents_of(primitive, {operands, results, tangents, step.zeros});
}

/// In a sum of products, the derivative at terms j along terms k - j gives every product of the two.
Tensor quadratic_term(Primitive primitive, const TermStep& step, int k) {
  const TensorList values = step.operands(0);
  Tensor total;
  for (int j = 0; 2 * j <= k; ++j) {
    TensorList factors = step.operands(j);
    TensorList tangents = step.operands(k - j);
    for (size_t i = 0; i < factors.size(); ++i) {
      if (factors[i].defined()) continue;
      factors[i] = values[i];
      // This term is zero, so the product with its partner is left out. A square is its own partner.
      const size_t partner = factors.size() == 1 ? 0 : i ^ 1;
      tangents[partner] = Tensor();
    }
    // In the middle each product would come twice, unless there are two factors and only one of them moves.
    const bool is_middle = 2 * j == k;
    if (is_middle && tangents.size() == 2) tangents[1] = Tensor();
    const TensorList products = slope_along(primitive, step, factors, tangents);
    if (products.empty()) continue;
    total = add_tangents(std::move(total), is_middle && tangents.size() != 2 ? products[0] / 2 : products[0]);
  }
  return total;
}

/// Term k of y = a / b, found by solving term k of a = b y for it.
TensorList quotient_term(Primitive primitive, const TermStep& step, int k) {
  Tensor rest = step.operands(k)[0];
  for (int j = 1; j < k; ++j) {
    const Tensor b = step.operands(j)[1];
    const Tensor y = step.results(k - j)[0];
    if (b.defined() && y.defined()) rest = add_tangents(std::move(rest), -step.zeros.chained(b, y));
  }
  return slope_along(primitive, step, step.operands(0), {rest, step.operands(k)[1]});
}

/// Series of matrices multiply as block triangular matrices do that have a term on each diagonal.
Tensor exponential_term(const TermStep& step, int k) {
  const Tensor a = step.operands(0)[0];
  if (a.numel() == 0) return {};
  // Time is scaled so that no term is large, which would cost the others their accuracy.
  Tensor speed = ones({}, real(a).dtype());
  for (int j = 1; j <= k; ++j) {
    if (const Tensor term = step.operands(j)[0]; term.defined())
      speed = maximum(speed, pow(amax(abs(detach(term)), {-2, -1}, /*keepdim=*/true), 1.0 / j));
  }
  Tensors blocks = {a};
  for (int j = 1; j <= k; ++j) {
    const Tensor term = step.operands(j)[0];
    blocks.push_back(term.defined() ? term / pow(speed, j) : zeros_like(a));
  }
  Tensors rows;
  for (int row = 0; row <= k; ++row) {
    rows.push_back(cat(blocks, -1));
    blocks.pop_back();
    blocks.insert(blocks.begin(), zeros_like(a));
  }
  // The kernel cuts its series off where terms are small beside the first. Squaring builds the late ones from early
  // ones.
  const auto squarings = static_cast<int>(std::bit_width(static_cast<unsigned>(k)));
  Tensor whole = apply_primitive(MatrixExp{}, cat(rows, -2) / (1 << squarings));
  for (int i = 0; i < squarings; ++i) whole = matmul(whole, whole);
  const int64_t side = a.size(-1);
  return narrow(narrow(whole, -2, 0, side), -1, k * side, side) * pow(speed, k);
}

}  // namespace

bool is_piecewise_linear(Primitive primitive) {
#define LAMINA_LISTED(P) P,
  return primitive.is_one_of<LAMINA_LINEAR_PRIMITIVES(LAMINA_LISTED) Where, Cast, Put, Assemble, MoveExamples, Extremum,
                             MaxPool, Nondifferentiable>() ||
         is_function<Unary>(primitive, Unary::kNeg, Unary::kAbs, Unary::kRelu, Unary::kConjugate) ||
         is_function<Binary>(primitive, Binary::kAdd, Binary::kSub, Binary::kMaximum, Binary::kMinimum,
                             Binary::kAtLeast, Binary::kAtMost, Binary::kWherePositive, Binary::kRemainder,
                             Binary::kFmod, Binary::kCopysign);
#undef LAMINA_LISTED
}

std::optional<TensorList> term_by_formula(Primitive primitive, const TermStep& step, int k) {
  if (is_piecewise_linear(primitive)) return slope_along(primitive, step, step.operands(0), step.operands(k));
  if (primitive.is_one_of<ProductSum, Contract, Cross, Convolution>() ||
      is_function<Unary>(primitive, Unary::kSquare) ||
      is_function<Binary>(primitive, Binary::kMul, Binary::kTwiceProduct))
    return TensorList{quadratic_term(primitive, step, k)};
  if (is_function<Binary>(primitive, Binary::kDiv)) return quotient_term(primitive, step, k);
  if (primitive.is_one_of<MatrixExp>()) return TensorList{exponential_term(step, k)};
  return std::nullopt;
}

}  // namespace lamina::internal
