// The primitives that compare elements along a dim.
#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/cpu/lines.h>
#include <lamina/tensor/cpu/scalar_math.h>

#include <algorithm>
#include <vector>

namespace lamina::internal::cpu {
namespace {

/// `a < b` with NaN after every number.
template <class T>
bool sorts_before(T a, T b) {
  return a < b || (scalar::is_nan(b) && !scalar::is_nan(a));
}

}  // namespace

TensorList kernel(const ArgExtremum& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, kInt64);
  with_type(operands[0].dtype(), [&]<class T> {
    for_each_line<int64_t, T>(out, operands[0], p.dim, 2, [&](Line<int64_t> index, Line<const T> x) {
      int64_t best = 0;
      for (int64_t i = 1; i < x.size && !scalar::is_nan(x[best]); ++i) {
        if (scalar::is_nan(x[i]) || (p.largest ? x[best] < x[i] : x[i] < x[best])) best = i;
      }
      index[0] = best;
    });
  });
  return out;
}

TensorList kernel(const Argsort& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, kInt64);
  with_type(operands[0].dtype(), [&]<class T> {
    for_each_line<int64_t, T>(out, operands[0], p.dim, 64, [&](Line<int64_t> indices, Line<const T> x) {
      std::vector<std::pair<T, int64_t>> items(x.size);
      for (int64_t i = 0; i < x.size; ++i) items[i] = {x[i], i};
      std::sort(items.begin(), items.end(), [&](const auto& a, const auto& b) {
        if (sorts_before(a.first, b.first)) return !p.descending;
        return sorts_before(b.first, a.first) ? p.descending : a.second < b.second;
      });
      for (int64_t i = 0; i < x.size; ++i) indices[i] = items[i].second;
    });
  });
  return out;
}

}  // namespace lamina::internal::cpu
