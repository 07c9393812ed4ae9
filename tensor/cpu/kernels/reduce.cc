// Reductions. Partial results are combined pairwise, so rounding error grows with the logarithm of the count.
#include <absl/functional/function_ref.h>
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/simd/tile_kernels.h>
#include <cmath>
#include <limits>
#include <optional>

namespace lamina::internal::backend {
namespace {

constexpr int kIn = 0;
constexpr int kOut = 1;

/// What is combined in place of the elements.
struct ReducedTerms {
  /// Writes the terms of `size` elements. Without it they are the elements themselves.
  std::optional<absl::FunctionRef<void(std::byte* out, const std::byte* elements, int64_t size)>> prepare{};
  /// If there is one, it does the work of `prepare` and the fold in one pass.
  FoldKernel prepare_and_fold = nullptr;
};

/// A reduction as a list of terms for each group of results. SIMD runs along one dim. If that dim is kept, a group is
/// a tile of results and a term is a tile of elements; if it is reduced, a group is one result and a term is the fold
/// of a tile.
class Reduction {
 public:
  Reduction(Binary::Function function, DType dtype, const Loop& kept, const Loop& reduced, bool folds,
            const ReducedTerms& terms)
      : terms_(terms),
        kept_(kept),
        reduced_(reduced),
        vector_(folds ? reduced_.take_inner() : kept_.take_inner()),
        tiles_(ceil_div(vector_.size, kTile)),
        element_size_(static_cast<int64_t>(element_size(dtype))),
        combine_(binary_kernel(function, dtype)),
        fold_(folds ? fold_kernel(function, dtype) : nullptr),
        copy_(block_copy(dtype)) {}

  void run(std::byte* out, std::byte* in) const {
    const int64_t terms = reduced_.count() * (folds() ? tiles_ : 1);
    const int64_t group_cost = terms * std::min(vector_.size, kTile);
    const int64_t groups_across = folds() ? 1 : tiles_;
    const int64_t groups = kept_.count() * groups_across;
    const bool split_terms = groups < 2 * get_num_threads() && group_cost >= 2 * kGrain;
    parallel_for(groups, split_terms ? 0 : group_cost, [&](int64_t begin, int64_t end) {
      int64_t group = begin - (groups_across == 1 ? 0 : begin % groups_across);
      const int64_t first = groups_across == 1 ? begin : begin / groups_across;
      kept_.for_each(first, groups_across == 1 ? end : ceil_div(end, groups_across), [&](const Loop::Steps& offsets) {
        for (int64_t column = 0; column < groups_across * kTile; column += kTile, ++group) {
          if (group < begin || group >= end) continue;
          const Group results{in + offsets[kIn] + column * vector_.steps[kIn],
                              folds() ? 1 : std::min(kTile, vector_.size - column)};
          std::byte* total = out + offsets[kOut] + column * vector_.steps[kOut];
          if (split_terms) {
            add_terms_on_threads(total, results, terms);
          } else {
            add_terms(total, results, 0, terms);
          }
        }
      });
    });
  }

 private:
  struct Group {
    std::byte* in;
    int64_t width;
  };

  bool folds() const { return fold_ != nullptr; }

  void combine(std::byte* total, const void* term, int64_t width) const {
    const std::array<const void*, 2> operands = {total, term};
    combine_(total, operands.data(), width);
  }

  const std::byte* adjacent(std::byte* first, int64_t size, std::byte* buffer) const {
    if (vector_.steps[kIn] == element_size_) return first;
    copy_({buffer, element_size_, 0}, {first, vector_.steps[kIn], 0}, 1, size);
    return buffer;
  }

  const std::byte* prepared(const std::byte* elements, int64_t size, std::byte* buffer) const {
    if (!terms_.prepare) return elements;
    (*terms_.prepare)(buffer, elements, size);
    return buffer;
  }

  void add_terms(std::byte* total, const Group& group, int64_t begin, int64_t end) const {
    constexpr int64_t kInSequence = 16;
    TileBuffer buffer;
    if (end - begin > kInSequence) {
      const int64_t middle = begin + (end - begin) / 2;
      add_terms(total, group, begin, middle);
      add_terms(buffer.bytes, group, middle, end);
      combine(total, buffer.bytes, group.width);
    } else if (folds()) {
      alignas(double) std::byte folded[kInSequence * sizeof(double)];
      fold_tiles(end - begin == 1 ? total : folded, group.in, begin, end, buffer);
      if (end - begin > 1) fold_(total, folded, end - begin);
    } else {
      bool first = true;
      reduced_.for_each(begin, end, [&](const Loop::Steps& offsets) {
        if (std::exchange(first, false)) {
          copy_({total, element_size_, 0}, {group.in + offsets[kIn], vector_.steps[kIn], 0}, 1, group.width);
          prepared(total, group.width, total);
        } else {
          const std::byte* elements = adjacent(group.in + offsets[kIn], group.width, buffer.bytes);
          combine(total, prepared(elements, group.width, buffer.bytes), group.width);
        }
      });
    }
  }

  void fold_tiles(std::byte* folded, std::byte* in, int64_t begin, int64_t end, TileBuffer& buffer) const {
    const int64_t first_row = begin == 0 ? 0 : begin / tiles_;
    int64_t column = (begin - first_row * tiles_) * kTile;
    int64_t left = end - begin;
    reduced_.for_each(first_row, ceil_div(end, tiles_), [&](const Loop::Steps& offsets) {
      for (; column < vector_.size && left > 0; column += kTile, --left, folded += element_size_) {
        const int64_t size = std::min(kTile, vector_.size - column);
        const std::byte* elements = adjacent(in + offsets[kIn] + column * vector_.steps[kIn], size, buffer.bytes);
        if (terms_.prepare_and_fold != nullptr) {
          terms_.prepare_and_fold(folded, elements, size);
        } else {
          fold_(folded, prepared(elements, size, buffer.bytes), size);
        }
      }
      column = 0;
    });
  }

  void add_terms_on_threads(std::byte* total, const Group& group, int64_t terms) const {
    const int64_t parts = std::min<int64_t>(get_num_threads(), terms);
    std::vector<TileBuffer> partial(parts);
    parallel_for(parts, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        add_terms(part == 0 ? total : partial[part].bytes, group, terms * part / parts, terms * (part + 1) / parts);
      }
    });
    for (int64_t part = 1; part < parts; ++part) combine(total, partial[part].bytes, group.width);
  }

  ReducedTerms terms_;
  Loop kept_;
  Loop reduced_;
  Loop::Dim vector_;
  int64_t tiles_;
  int64_t element_size_;
  TileKernel combine_;
  FoldKernel fold_;
  BlockCopy copy_;
};

Tensor reduce(Binary::Function function, const Tensor& x, const Dims& dims, bool keepdim, const TensorType& result,
              const ReducedTerms& terms = {}) {
  if (x.numel() == 0) return filled(result.shape, 0, result.dtype);
  Walk walk(x.shape());
  walk.set(kIn, dense(x));
  Dims order = walk.by_stride(dim_range(0, x.dim()));
  Dims kept;
  Dims reduced;
  for (const int dim : order) (contains(dims, dim) ? reduced : kept).push_back(dim);

  // SIMD follows memory, unless the run there is short and the other kind of dim offers a far longer one.
  bool folds = !order.empty() && contains(dims, order.front());
  Dims& along = folds ? reduced : kept;
  Dims& other = folds ? kept : reduced;
  constexpr int64_t kShort = 16;
  if (const int64_t run = walk.loop(along).take_inner().size; run < kShort) {
    other = walk.for_vectors(other);
    if (walk.loop(other).take_inner().size >= 4 * run) {
      folds = !folds;
    } else {
      along = walk.for_vectors(along);
    }
  }

  const Strides strides = packed_strides(x.shape(), kept);
  Tensor out = uninitialized(result.shape, reduced_shape(strides, keepdim ? Dims() : dims, false), result.dtype);
  Loop kept_loop;
  const auto bytes = static_cast<int64_t>(element_size(x.dtype()));
  for (const int dim : kept) kept_loop.add_outer(x.shape()[dim], {walk.steps(dim)[kIn], strides[dim] * bytes});
  Reduction(function, x.dtype(), kept_loop, walk.loop(reduced), folds, terms).run(dense(out).bytes(), dense(x).bytes());
  return out;
}

/// The sums of the squares of `scale` times the elements.
template <class T>
Tensor sum_of_squares(const Norm& p, const Tensor& x, T scale, const TensorType& result) {
  const TileKernel square = unary_kernel(Unary::kSquare, x.dtype());
  const auto prepare = [&](std::byte* out, const std::byte* elements, int64_t size) {
    const void* operand = elements;
    if (scale != 1) {
      const auto* first = static_cast<const T*>(operand);
      std::transform(first, first + size, reinterpret_cast<T*>(out), [=](T element) { return element * scale; });
      operand = out;
    }
    square(out, &operand, size);
  };
  return reduce(Binary::kAdd, x, p.dims, p.keepdim, result,
                {prepare, scale == 1 ? fold_of_squares_kernel(x.dtype()) : nullptr});
}

/// Blue's method: a sum that has left the range is taken again, with its elements scaled by a power of two.
template <class T>
Tensor norms(const Norm& p, const Tensor& x, const TensorType& result) {
  using Limits = std::numeric_limits<T>;
  Tensor out = sum_of_squares<T>(p, x, 1, result);
  if (x.numel() == 0) return out;
  const int64_t terms = x.numel() / out.numel();
  const T least = Limits::min() * static_cast<T>(terms);
  const std::array<T, 2> scales = {std::ldexp(T{1}, Limits::digits - Limits::min_exponent / 2),
                                   std::ldexp(T{1}, -Limits::digits - Limits::max_exponent / 2 - 4)};
  std::array<Tensor, 2> rescaled;
  T* sums = dense(out).data<T>();
  for (int64_t i = 0, count = out.numel(); i < count; ++i) {
    const bool is_huge = sums[i] > Limits::max();
    if (!is_huge && !(sums[i] < least)) {
      sums[i] = std::sqrt(sums[i]);
      continue;
    }
    Tensor& again = rescaled[is_huge];
    if (!again.defined()) again = sum_of_squares<T>(p, x, scales[is_huge], result);
    sums[i] = std::sqrt(dense(again).data<T>()[i]) / scales[is_huge];
  }
  return out;
}

}  // namespace

TensorList kernel(const Norm& p, std::span<Tensor> operands, ResultTypes&& results) {
  return with_float_type(results[0].dtype, [&]<class T> { return norms<T>(p, operands[0], results[0]); });
}

TensorList kernel(const Sum& p, std::span<Tensor> operands, ResultTypes&& results) {
  return reduce(Binary::kAdd, operands[0], p.dims, p.keepdim, results[0]);
}

TensorList kernel(const Extremum& p, std::span<Tensor> operands, ResultTypes&& results) {
  // Along a broadcast dim, the first element stands for all.
  for (const int dim : p.dims) {
    const DenseTensor& x = dense(operands[0]);
    if (x.strides()[dim] == 0 && x.shape()[dim] > 1) operands[0] = x.view(with_size(x.shape(), dim, 1), x.strides());
  }
  return reduce(p.function, operands[0], p.dims, p.keepdim, results[0]);
}

}  // namespace lamina::internal::backend
