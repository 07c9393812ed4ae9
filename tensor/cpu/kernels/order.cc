// The primitives that compare elements along a dim.
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/cpu/lines.h>
#include <lamina/tensor/cpu/scalar_math.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace lamina::internal::backend {
namespace {

/// `a < b` with NaN after every number.
template <class T>
bool sorts_before(T a, T b) {
  return a < b || (scalar::is_nan(b) && !scalar::is_nan(a));
}

constexpr int64_t kSkippedAtOnce = 256;

/// Whether any of `kSkippedAtOnce` elements is NaN or `beats` the `best`. Unlike finding which, this vectorises.
template <class T, class Beats>
bool has_better(const T* block, T best, Beats beats) {
  uint8_t found = 0;
  for (int64_t i = 0; i < kSkippedAtOnce; ++i)
    found |= static_cast<uint8_t>(scalar::is_nan(block[i]) || beats(block[i], best));
  return found != 0;
}

/// The first position of a NaN, or else of an element that no other `beats`.
template <class T, class Beats>
int64_t first_best(Line<const T> x, Beats beats) {
  int64_t position = 0;
  T best = x[0];
  for (int64_t begin = 0; begin < x.size; begin += kSkippedAtOnce) {
    const int64_t end = std::min(begin + kSkippedAtOnce, x.size);
    if (x.stride == 1 && end - begin == kSkippedAtOnce && !has_better(&x[begin], best, beats)) continue;
    for (int64_t i = begin; i < end; ++i) {
      if (scalar::is_nan(x[i])) return i;
      if (!beats(x[i], best)) continue;
      best = x[i];
      position = i;
    }
  }
  return position;
}

}  // namespace

TensorList kernel(const ArgExtremum& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, kInt64);
  with_type(operands[0].dtype(), [&]<class T> {
    for_each_line<int64_t, T>(out, operands[0], p.dim, 2, [&](Line<int64_t> index, Line<const T> x) {
      index[0] = p.largest ? first_best(x, std::greater()) : first_best(x, std::less());
    });
  });
  return out;
}

TensorList kernel(const RunningArgExtremum& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, kInt64);
  with_type(operands[0].dtype(), [&]<class T> {
    for_each_line<int64_t, T>(out, operands[0], p.dim, 2, [&](Line<int64_t> indices, Line<const T> x) {
      for (int64_t i = 0, best = 0; i < x.size; ++i) {
        if (scalar::is_nan(x[i]) || (p.largest ? x[i] >= x[best] : x[i] <= x[best])) best = i;
        indices[i] = best;
      }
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

TensorList kernel(const SearchSorted& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, kInt64);
  for (Tensor& x : operands) {
    while (x.dim() < out.dim()) x = dense(x).view(with_dim(x.shape(), 0, 1), with_dim(dense(x).strides(), 0, 0));
  }
  with_type(operands[0].dtype(), [&]<class T> {
    const auto search = [&](Line<int64_t> positions, Line<const T> sorted, Line<const T> values) {
      for (int64_t i = 0; i < values.size; ++i) {
        int64_t low = 0;
        for (int64_t high = sorted.size; low < high;) {
          const int64_t middle = low + (high - low) / 2;
          const bool below =
              p.right ? !sorts_before(values[i], sorted[middle]) : sorts_before(sorted[middle], values[i]);
          if (below) {
            low = middle + 1;
          } else {
            high = middle;
          }
        }
        positions[i] = low;
      }
    };
    for_each_line<int64_t, T, T>(out, operands[0], operands[1], out.dim() - 1, 32, search);
  });
  return out;
}

}  // namespace lamina::internal::backend
