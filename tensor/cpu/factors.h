#pragma once

#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/offsets.h>
#include <lamina/tensor/cpu/simd/gemm.h>

#include <cstdlib>
#include <optional>

// The operands of a contraction, seen as batches of matrices.
namespace lamina::internal::backend {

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

  /// The dims of `groups` from the inside out, and then all others.
  Dims order_of(std::initializer_list<Dims> groups) const {
    Dims order;
    for (const Dims& group : groups) {
      for (const int label : group) order.push_back(dim_of(label));
    }
    for (int dim = static_cast<int>(labels.size()) - 1; dim >= 0; --dim) {
      if (!contains(order, dim)) order.push_back(dim);
    }
    return order;
  }

  /// Where each combination of the indices of `group` lies.
  Offsets offsets_of(const Dims& group) const {
    Offsets offsets = {0};
    for (const int* label = group.end(); label-- != group.begin();)
      offsets = refined(offsets, size(*label), stride(*label));
    return offsets;
  }

  /// The operand as a matrix, copied if its strides do not allow that.
  MatrixView as_matrix(const Dims& rows, const Dims& columns) {
    if (!merged_stride(rows) || !merged_stride(columns)) x = repacked(x, order_of({columns, rows}));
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

/// Loops over `group`, with the bytes that each of the three moves.
inline Loop loop_over(const Dims& group, const Factor& a, const Factor& b, const Factor& c) {
  const auto bytes = static_cast<int64_t>(element_size(c.x.dtype()));
  Loop loop;
  for (const int label : group) {
    loop.add_outer(c.size(label), {a.stride(label) * bytes, b.stride(label) * bytes, c.stride(label) * bytes});
  }
  return loop;
}

}  // namespace lamina::internal::backend
