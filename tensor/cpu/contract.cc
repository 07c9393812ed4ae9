// Turns a contraction into matrix products, and shares them among threads.
#include <lamina/tensor/cpu/blas.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/parallel.h>
#include <lamina/tensor/cpu/simd/gemm.h>

#include <cstdlib>
#include <optional>

namespace lamina::internal::cpu {
namespace {

/// An operand with the labels of its dims.
struct Factor {
  int dim_of(int label) const { return static_cast<int>(std::ranges::find(labels, label) - labels.begin()); }
  bool has(int label) const { return contains(labels, label); }
  int64_t size(int label) const { return x.shape()[dim_of(label)]; }
  int64_t stride(int label) const { return has(label) ? dense(x).strides()[dim_of(label)] : 0; }

  /// The stride with which `group`, listed from the inside out, can be walked as one dim.
  std::optional<int64_t> merged_stride(const Dims& group) const {
    for (size_t i = 1; i < group.size(); ++i) {
      if (stride(group[i]) != stride(group[i - 1]) * size(group[i - 1])) return std::nullopt;
    }
    return group.empty() ? 1 : stride(group[0]);
  }

  int64_t merged_size(const Dims& group) const {
    int64_t product = 1;
    for (const int label : group) product *= size(label);
    return product;
  }

  void sort_by_stride(Dims& group) const {
    if (group.size() < 2) return;
    std::ranges::sort(group, {}, [&](int label) { return std::pair(std::abs(stride(label)), -dim_of(label)); });
  }

  /// The operand as a matrix, copied if its strides do not allow that.
  MatrixView as_matrix(const Dims& rows, const Dims& columns) {
    if (!merged_stride(rows) || !merged_stride(columns)) {
      Dims order;
      for (const int label : columns) order.push_back(dim_of(label));
      for (const int label : rows) order.push_back(dim_of(label));
      for (int dim = x.dim() - 1; dim >= 0; --dim) {
        if (!contains(order, dim)) order.push_back(dim);
      }
      x = repacked(x, order);
    }
    return {dense(x).bytes(), merged_stride(rows).value(), merged_stride(columns).value()};
  }

  Tensor& x;
  const Dims& labels;
};

/// The labels of sizes above 1 by their part in a batch of matrix products, each list from the inside out.
struct Roles {
  Roles(const Factor& a, const Factor& b, const Dims& result) {
    for (const int* label = result.end(); label-- != result.begin();) {
      if ((a.has(*label) ? a : b).size(*label) == 1) continue;
      // Where one side is broadcast along a batch dim, that dim folds into one larger product.
      const bool in_a = a.has(*label) && (a.stride(*label) != 0 || !b.has(*label));
      const bool in_b = b.has(*label) && (b.stride(*label) != 0 || !a.has(*label));
      (in_a == in_b ? batch : in_a ? m : n).push_back(*label);
    }
    for (const int label : a.labels) {
      if (!contains(result, label) && a.size(label) != 1) k.push_back(label);
    }
    a.sort_by_stride(m);
    b.sort_by_stride(n);
    (a.x.numel() >= b.x.numel() ? a : b).sort_by_stride(k);
  }

  Dims batch, m, n, k;
};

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

void run_products(const Gemm& gemm, const Loop& batch, DType dtype) {
  const GemmKernel blas = blas_gemm_kernel(gemm, dtype);
  const GemmKernel multiply = blas != nullptr ? blas : simd_gemm_kernel(gemm, dtype);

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
    std::optional<SingleThreadedBlas> guard;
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

Tensor product_of(Factor a, Factor b, const Roles& roles, const Dims& labels, const TensorType& result) {
  Gemm gemm{.m = a.merged_size(roles.m),
            .n = b.merged_size(roles.n),
            .k = a.merged_size(roles.k),
            .a = a.as_matrix(roles.m, roles.k),
            .b = b.as_matrix(roles.k, roles.n),
            .c = {}};

  Tensor out;
  const Factor c{out, labels};
  Dims order;
  for (const Dims* group : {&roles.n, &roles.m, &roles.batch}) {
    for (const int label : *group) order.push_back(c.dim_of(label));
  }
  out = uninitialized(result.shape, packed_strides(result.shape, order), result.dtype);
  gemm.c = {dense(out).bytes(), gemm.n, 1};
  const auto bytes = static_cast<int64_t>(element_size(result.dtype));
  gemm.result_bytes = out.numel() * bytes;

  Loop batch;
  for (const int label : roles.batch) {
    batch.add_outer(c.size(label), {a.stride(label) * bytes, b.stride(label) * bytes, c.stride(label) * bytes});
  }
  run_products(gemm, batch, result.dtype);
  return out;
}

}  // namespace

TensorList kernel(const Contract& p, std::span<Tensor> operands, ResultTypes&& results) {
  if (operands[0].numel() == 0 || operands[1].numel() == 0) return filled(results[0].shape, 0, results[0].dtype);
  const Factor lhs{operands[0], p.lhs};
  const Factor rhs{operands[1], p.rhs};
  Roles roles(lhs, rhs, p.result);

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

}  // namespace lamina::internal::cpu
