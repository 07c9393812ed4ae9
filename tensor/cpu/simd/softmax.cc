#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/lines.h>

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/softmax.cc"
#include <hwy/foreach_target.h>
// Each of these needs the one above.
#include <hwy/contrib/math/math-inl.h>
#include <lamina/tensor/cpu/simd/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE T largest_of(const T* x, int64_t size) {
  const Vec<T> lowest = hn::Set(Tag<T>(), -std::numeric_limits<T>::infinity());
  Vec<T> largest = lowest;
  for (int64_t i = 0; i < size; i += kLanes<T>) largest = hn::Max(largest, load_padded(x, i, size, lowest));
  return hn::GetLane(hn::MaxOfLanes(Tag<T>(), largest));
}

/// The total of exp(x - largest) without one largest element, whose 1 would drown the rest. All the terms go to
/// `weights` unless that is null.
template <class T>
HWY_INLINE T weight_of_others(T* weights, const T* x, int64_t size, T largest) {
  const Tag<T> d;
  const Vec<T> lowest = hn::Set(d, -std::numeric_limits<T>::infinity());
  int64_t ties = -1;
  const double below = row_sum<T>(size, [&](int64_t i) HWY_ATTR {
    const Vec<T> shifted = hn::Sub(load_padded(x, i, size, lowest), hn::Set(d, largest));
    // Highway's Max and Exp both lose NaN, which has to reach the total.
    const Vec<T> weight = hn::IfThenElse(hn::IsNaN(shifted), shifted, hn::Exp(d, shifted));
    if (weights != nullptr) store_clipped(weight, weights, i, size);
    const auto is_largest = hn::Eq(shifted, hn::Zero(d));
    ties += static_cast<int64_t>(hn::CountTrue(d, is_largest));
    return hn::IfThenZeroElse(is_largest, weight);
  });
  return static_cast<T>(below + static_cast<double>(ties));
}

template <class T>
HWY_INLINE void scale_row(T* y, int64_t size, T factor) {
  for (int64_t i = 0; i < size; i += kLanes<T>)
    store_clipped(hn::Mul(load_padded(y, i, size), hn::Set(Tag<T>(), factor)), y, i, size);
}

/// Each row is (result, input).
template <class T>
void softmax_group(const LineGroup<T>& rows, int64_t size, bool log) {
  const Tag<T> d;
  std::array<T, kLinesAtOnce> largest;
  std::array<T, kLinesAtOnce> others;
  for (int r = 0; r < rows.count; ++r) largest[r] = largest_of(rows.firsts[r][1], size);
  for (int r = 0; r < rows.count; ++r)
    others[r] = weight_of_others(log ? nullptr : rows.firsts[r][0], rows.firsts[r][1], size, largest[r]);
  for (int r = 0; r < rows.count; ++r) {
    T* y = rows.firsts[r][0];
    if (!log) {
      scale_row(y, size, 1 / (1 + others[r]));
      continue;
    }
    const Vec<T> correction = hn::Set(d, std::log1p(others[r]));
    for (int64_t i = 0; i < size; i += kLanes<T>) {
      store_clipped(hn::Sub(hn::Sub(load_padded(rows.firsts[r][1], i, size), hn::Set(d, largest[r])), correction), y, i,
                    size);
    }
  }
}

void softmax_rows(const Tensor& out, const Tensor& x, const Softmax& p) {
  const int64_t size = x.size(p.dim);
  with_float_type(x.dtype(), [&]<class T> {
    for_each_line_group<T>(out, x, x, p.dim, 8, [&](const LineGroup<T>& rows) { softmax_group(rows, size, p.log); });
  });
}

template <class T>
T log_sum_exp_row(const T* x, int64_t size) {
  const T largest = largest_of(x, size);
  if (std::isinf(largest) && std::none_of(x, x + size, [](T term) { return std::isnan(term); })) return largest;
  return largest + std::log1p(weight_of_others<T>(nullptr, x, size, largest));
}

void log_sum_exp_rows(const Tensor& out, const Tensor& x, int dim) {
  with_float_type(x.dtype(), [&]<class T> {
    for_each_line<T, T>(out, x, dim, 8,
                        [](Line<T> y, Line<const T> terms) { y[0] = log_sum_exp_row(terms.first, terms.size); });
  });
}

/// Gives the loss, and writes its derivatives to `slopes`, which can be `logits`.
template <class T>
T cross_entropy_row(T* slopes, const T* logits, int64_t size, int64_t label) {
  const T largest = largest_of(logits, size);
  const T margin = logits[label] - largest;
  const T others = weight_of_others(slopes, logits, size, largest);
  scale_row(slopes, size, 1 / (1 + others));
  slopes[label] = margin == 0 ? -others / (1 + others) : slopes[label] - 1;
  return std::log1p(others) - margin;
}

void cross_entropy_rows(const Tensor& losses, const Tensor& slopes, const Tensor& logits, const Tensor& target,
                        const CrossEntropy& p) {
  const std::array<const DenseTensor*, 4> operands = {&dense(slopes), &dense(logits), &dense(losses), &dense(target)};
  const Loop rows = lines_of({operands[0], operands[1], operands[2], operands[3]}, p.dim);
  const int64_t classes = logits.size(p.dim);
  with_float_type(logits.dtype(), [&]<class T> {
    parallel_for(rows.count(), 8 * classes, [&](int64_t begin, int64_t end) {
      rows.for_each(begin, end, [&](const Loop::Steps& offsets) {
        const auto at = [&](int i) { return reinterpret_cast<T*>(operands[i]->bytes() + offsets[i]); };
        const int64_t label = *reinterpret_cast<const int64_t*>(operands[3]->bytes() + offsets[3]);
        if (label == p.ignore_index) {
          std::fill_n(at(0), classes, T());
          *at(2) = static_cast<T>(p.ignored_loss);
          return;
        }
        if (label < 0 || label >= classes)
          fail(Cause::kOutOfRange, "target ", label, " is out of range for ", classes, " classes.");
        *at(2) = cross_entropy_row(at(0), at(1), classes, label);
      });
    });
  });
}

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

namespace {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(log_sum_exp_rows);
HWY_EXPORT(cross_entropy_rows);

}  // namespace

TensorList kernel(const Softmax& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  auto [out, x] = with_adjacent_lines(std::move(operands[0]), p.dim);
  HWY_DYNAMIC_DISPATCH(softmax_rows)(out, x, p);
  return std::move(out);
}

TensorList kernel(const LogSumExp& p, std::span<Tensor> operands, ResultTypes&& results) {
  const Tensor& x = operands[0];
  Tensor out = uninitialized(results[0].shape, results[0].dtype);
  HWY_DYNAMIC_DISPATCH(log_sum_exp_rows)(
      out, dense(x).strides()[p.dim] == 1 ? x : repacked(x, innermost(p.dim, x.dim())), p.dim);
  return out;
}

TensorList kernel(const CrossEntropy& p, std::span<Tensor> operands, ResultTypes&& results) {
  auto [slopes, logits] = with_adjacent_lines(std::move(operands[0]), p.dim);
  Tensor losses = uninitialized(results[0].shape, results[0].dtype);
  const auto with_class_dim = [&](const Tensor& x) {
    return dense(x).view(with_dim(x.shape(), p.dim, 1), with_dim(dense(x).strides(), p.dim, 0));
  };
  HWY_DYNAMIC_DISPATCH(cross_entropy_rows)(with_class_dim(losses), slopes, logits, with_class_dim(operands[1]), p);
  return {std::move(losses), std::move(slopes)};
}

}  // namespace lamina::internal::backend
#endif
