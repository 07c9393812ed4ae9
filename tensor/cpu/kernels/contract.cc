// Turns a contraction into matrix products, and shares them among threads.

#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/blas_guard.h>
#include <lamina/tensor/cpu/complex_math.h>
#include <lamina/tensor/cpu/factors.h>
#include <lamina/tensor/cpu/kernels/lanewise_product.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/simd/complex_products.h>
#include <lamina/tensor/cpu/simd/gemm.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <cmath>

#include <optional>

namespace lamina::internal::backend {
namespace {

/// Rows (or columns) [`begin`, `end`) of a product.
Gemm part_of(Gemm g, bool by_rows, int64_t begin, int64_t end, int64_t bytes) {
  if (by_rows) {
    g.m = end - begin;
    g.a.first += begin * g.a.row_stride * bytes;
    g.c.first += begin * g.c.row_stride * bytes;
  } else {
    g.n = end - begin;
    g.b.first += begin * g.b.column_stride * bytes;
    g.c.first += begin * bytes;
  }
  return g;
}

template <class Z>
void multiply_complex(const Gemm& g) {
  for (int64_t i = 0; i < g.m; ++i) {
    for (int64_t j = 0; j < g.n; ++j) {
      // A long sum of floats would drift.
      std::complex<double> total = 0;
      for (int64_t k = 0; k < g.k; ++k) total += complex_math::mul(*g.a.at<Z>(i, k), *g.b.at<Z>(k, j));
      *g.c.at<Z>(i, j) = Z(total);
    }
  }
}

GemmKernel own_gemm_kernel(const Gemm& gemm, DType dtype) {
  if (!is_complex(dtype)) return simd_gemm_kernel(gemm, dtype);
  return with_complex_type(dtype, []<class Z>() -> GemmKernel { return multiply_complex<Z>; });
}

void run_products(const Gemm& gemm, const Loop& batch, DType dtype) {
  const GemmKernel thin = is_complex(dtype) ? thin_complex_gemm_kernel(gemm, dtype) : nullptr;
  const GemmKernel blas = thin == nullptr ? blas_gemm_kernel(gemm, dtype) : nullptr;
  const GemmKernel multiply = thin != nullptr ? thin : blas != nullptr ? blas : own_gemm_kernel(gemm, dtype);

  // With few products, each is cut along its longer side, at multiples of a cache line.
  constexpr int64_t kUnit = 16;
  const bool by_rows = gemm.m > gemm.n || (gemm.k == 1 && gemm.m >= 2 * kUnit);
  const int64_t side = by_rows ? gemm.m : gemm.n;
  const int64_t units = ceil_div(side, kUnit);
  const int64_t cost = gemm.m * gemm.n * (1 + gemm.k / 8) + (gemm.m + gemm.n) * gemm.k + 32;
  const bool whole = batch.count() >= 4 * get_num_threads() || cost < 2 * kGrain;
  const int64_t parts = whole ? 1 : std::min<int64_t>(get_num_threads(), units);
  const auto bytes = static_cast<int64_t>(element_size(dtype));

  parallel_for(batch.count() * parts, whole ? cost : cost / parts + 1, [&](int64_t begin, int64_t end) {
    std::optional<BlasGuard> guard;
    if (blas != nullptr) guard.emplace();
    int64_t task = whole ? begin : begin / parts * parts;
    batch.for_each(whole ? begin : begin / parts, whole ? end : ceil_div(end, parts), [&](const Loop::Steps& offsets) {
      Gemm one = gemm;
      one.a.first += offsets[0];
      one.b.first += offsets[1];
      one.c.first += offsets[2];
      if (whole) return multiply(one);
      const auto boundary = [&](int64_t part) { return std::min(side, units * part / parts * kUnit); };
      multiply(part_of(one, by_rows, boundary(std::max<int64_t>(begin - task, 0)),
                       boundary(std::min(end - task, parts)), bytes));
      task += parts;
    });
  });
}

/// The most elements of an operand or result that is so small that the other operand is best read where it lies.
constexpr int64_t kTinyMatrix = 64;

Tensor product_of(Factor a, Factor b, Roles roles, const Dims& labels, const TensorType& result) {
  if (is_complex(result.dtype)) {
    if (b.x.numel() <= kTinyMatrix && b.merged_stride(roles.n) != 1) b.x = repacked(b.x, b.order_of({roles.n}));
    while (a.x.numel() <= kTinyMatrix && !b.merged_stride(roles.n) && b.stride(roles.n[0]) == 1) {
      roles.batch.push_back(roles.n.back());
      roles.n.pop_back();
    }
  }
  // An outer product reads b once for each of its rows.
  if (roles.k.empty() && !roles.m.empty() && b.merged_stride(roles.n) != 1) b.x = repacked(b.x, b.order_of({roles.n}));
  Gemm gemm{.m = a.merged_size(roles.m),
            .n = b.merged_size(roles.n),
            .k = a.merged_size(roles.k),
            .a = a.as_matrix(roles.m, roles.k),
            .b = b.as_matrix(roles.k, roles.n),
            .c = {}};

  Tensor out;
  const Factor c{out, labels};
  out = uninitialized(result.shape, packed_strides(result.shape, c.order_of({roles.n, roles.m, roles.batch})),
                      result.dtype);
  gemm.c = {dense(out).bytes(), gemm.n, 1};
  gemm.result_bytes = out.numel() * static_cast<int64_t>(element_size(result.dtype));

  run_products(gemm, loop_over(roles.batch, a, b, c), result.dtype);
  return out;
}

Tensor product_of_finite(Contract p, std::span<Tensor> operands) {
  const auto run = [](Primitive primitive, TensorList list) { return std::move(run_kernel(primitive, list)[0]); };
  p.ignores_non_finite = false;
  Tensor product = run(p, {operands[0], operands[1]});
  const Tensor total = product.dim() == 0 ? product : run(Sum{dim_range(0, product.dim()), /*keepdim=*/false}, product);
  if (std::isfinite(*dense(backend::contiguous(total, kFloat64)).data<double>())) return product;
  const Tensor& x = operands[1];
  const Tensor is_finite = run(Binary{Binary::kLt}, {run(Unary{Unary::kAbs}, x), filled({}, INFINITY, x.dtype())});
  return run(p, {operands[0], run(Where{}, {is_finite, x, filled({}, 0, x.dtype())})});
}

}  // namespace

TensorList kernel(const Contract& p, std::span<Tensor> operands, ResultTypes&& results) {
  if (operands[0].numel() == 0 || operands[1].numel() == 0) return filled(results[0].shape, 0, results[0].dtype);
  if (p.ignores_non_finite) return product_of_finite(p, operands);
  const Factor lhs{operands[0], p.lhs};
  const Factor rhs{operands[1], p.rhs};
  Roles roles(lhs, rhs, p.result);
  if (is_complex(results[0].dtype) && numel_of(results[0].shape) <= kTinyMatrix && !lhs.merged_stride(roles.k) &&
      lhs.size(roles.k[0]) >= 16) {
    // The outermost dim of the sum becomes a batch, which spares both operands a copy.
    Contract partial = p;
    partial.result.push_back(roles.k.back());
    Tensor terms = run_kernel(partial, operands)[0];
    return run_kernel(Sum{{terms.dim() - 1}, /*keepdim=*/false}, {&terms, 1});
  }
  if (const std::optional<int> lane = lane_label(lhs, rhs, roles)) {
    return lanewise_product_of(lhs, rhs, std::move(roles), *lane, p.result, results[0]);
  }

  // The operand that has the result's last dim goes on the right, so that the result is row-major if it can be.
  const auto last = [&](const Dims& group) {
    int position = -1;
    for (int i = 0; i < static_cast<int>(p.result.size()); ++i) position = contains(group, p.result[i]) ? i : position;
    return position;
  };
  if (last(roles.m) <= last(roles.n)) return product_of(lhs, rhs, roles, p.result, results[0]);
  std::swap(roles.m, roles.n);
  return product_of(rhs, lhs, roles, p.result, results[0]);
}

}  // namespace lamina::internal::backend
