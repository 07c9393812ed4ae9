#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/cpu/lines.h>

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/softmax.cc"
#include <hwy/foreach_target.h>
// Each of these needs the one above.
#include <hwy/contrib/math/math-inl.h>
#include <lamina/tensor/cpu/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::cpu::HWY_NAMESPACE {
namespace {

/// The row's softmax is exp(x - largest) / total.
struct Normalizer {
  double largest;
  double total;
};

template <class T>
Normalizer softmax_row(T* y, const T* x, int64_t size, bool log) {
  const Tag<T> d;
  const Vec<T> lowest = hn::Set(d, -std::numeric_limits<T>::infinity());
  Vec<T> largest = lowest;
  for (int64_t i = 0; i < size; i += kLanes<T>) largest = hn::Max(largest, load_padded(x, i, size, lowest));
  largest = hn::MaxOfLanes(d, largest);

  const double total = row_sum<T>(size, [&](int64_t i) HWY_ATTR {
    const Vec<T> shifted = hn::Sub(load_padded(x, i, size, lowest), largest);
    // Highway's Max and Exp both lose NaN, which has to reach the total.
    const Vec<T> weight = hn::IfThenElse(hn::IsNaN(shifted), shifted, hn::Exp(d, shifted));
    if (!log) store_clipped(weight, y, i, size);
    return weight;
  });

  const Vec<T> correction = hn::Set(d, log ? std::log(static_cast<T>(total)) : static_cast<T>(1 / total));
  for (int64_t i = 0; i < size; i += kLanes<T>) {
    const Vec<T> v = load_padded(log ? x : y, i, size);
    store_clipped(log ? hn::Sub(hn::Sub(v, largest), correction) : hn::Mul(v, correction), y, i, size);
  }
  return {hn::GetLane(largest), total};
}

void softmax_rows(const Tensor& out, const Tensor& x, const Softmax& p) {
  with_float_type(x.dtype(), [&]<class T> {
    for_each_line<T, T>(out, x, p.dim, 8,
                        [&](Line<T> y, Line<const T> row) { softmax_row(y.first, row.first, row.size, p.log); });
  });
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
        const T logit = at(1)[label];
        const auto [largest, total] = softmax_row(at(0), at(1), classes, /*log=*/false);
        at(0)[label] -= 1;
        *at(2) = std::log(static_cast<T>(total)) - (logit - static_cast<T>(largest));
      });
    });
  });
}

}  // namespace
}  // namespace lamina::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::cpu {

namespace {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(cross_entropy_rows);

}  // namespace

TensorList kernel(const Softmax& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  auto [out, x] = with_adjacent_lines(std::move(operands[0]), p.dim);
  HWY_DYNAMIC_DISPATCH(softmax_rows)(out, x, p);
  return std::move(out);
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

}  // namespace lamina::internal::cpu
#endif
