#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/positions.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/subscript.h>
#include <lamina/tensor/ops/view_arguments.h>

namespace lamina {
namespace internal {

/// An index applied to a tensor. As in PyTorch, integers and slices go first and give a view. Then the tensor entries
/// broadcast together, and their dims replace the indexed ones: in place if those are adjacent, and in front if not.
class Selection {
  using Kind = IndexEntry::Kind;

 public:
  Selection(const Tensor& x, const Index& index) : view_(x), strides_(row_major_strides(x.shape())) {
    const int left_over = dims_left_over(x, index);
    int dim = 0;
    for (const IndexEntry& entry : index.entries_) {
      switch (entry.kind_) {
        case Kind::kPosition: pick(dim, entry.slice_.start.value()); break;
        case Kind::kSlice: slice(dim++, entry.slice_); break;
        case Kind::kNewDim: add_dim(dim++); break;
        case Kind::kRest: dim += left_over; break;
        case Kind::kTensor:
          dim = entry.tensor_.dtype() == kBool ? add_mask(dim, entry.tensor_) : add_tensor(dim, entry.tensor_);
          break;
      }
    }
  }

  Tensor read() const {
    if (dims_.empty()) return view_;
    if (dims_.size() == 1) return take(view_, dims_[0], tensors_[0], /*negative=*/true);
    const int count = static_cast<int>(dims_.size());
    const int first = first_indexed_dim();
    Tensor positions = zeros({}, kInt64);
    for (int i = 0; i < count; ++i) positions = positions * view_.size(dims_[i]) + resolved(i);
    const Tensor merged = flatten(movedim(view_, dims_, dim_range(first, first + count)), first, first + count - 1);
    return take(merged, first, positions, /*negative=*/false);
  }

  PickedPositions positions() const {
    Tensor indexed = full({}, offset_, kInt64);
    for (int i = 0; i < std::ssize(dims_); ++i) indexed = indexed + resolved(i) * strides_[dims_[i]];
    const int first = dims_.empty() ? 0 : first_indexed_dim();
    const int others = view_.dim() - static_cast<int>(dims_.size());
    Shape aligned = indexed.shape();
    aligned.resize(indexed.dim() + others - first, 1);
    Tensor all = reshape(indexed, aligned);
    for (int dim = 0, other = 0; dim < view_.dim(); ++dim) {
      if (contains(dims_, dim)) continue;
      const int place = other < first ? other : other + indexed.dim();
      all = all + along_dim(arange(view_.size(dim), kInt64) * strides_[dim], place, others + indexed.dim());
      ++other;
    }
    return {all, indexed.numel()};
  }

 private:
  static int dims_left_over(const Tensor& x, const Index& index) {
    int used = 0;
    int ellipses = 0;
    for (const IndexEntry& entry : index.entries_) {
      switch (entry.kind_) {
        case Kind::kPosition:
        case Kind::kSlice: ++used; break;
        case Kind::kNewDim: break;
        case Kind::kRest: ++ellipses; break;
        case Kind::kTensor: used += entry.tensor_.dtype() == kBool ? entry.tensor_.dim() : 1; break;
      }
    }
    if (ellipses > 1) fail("an index can have only one kEllipsis.");
    if (used > x.dim()) fail(Cause::kOutOfRange, used, " indices are too many for shape ", x.shape(), ".");
    return x.dim() - used;
  }

  /// Where the dims of the tensor entries go in the result.
  int first_indexed_dim() const {
    const bool are_adjacent = dims_.back() - dims_.front() == std::ssize(dims_) - 1;
    return are_adjacent ? dims_.front() : 0;
  }

  /// One of the tensor entries, checked and counted from the start.
  Tensor resolved(int entry) const {
    const int64_t size = view_.size(dims_[entry]);
    // Taking from a row of zeros checks the indices, batched or not.
    const Tensor index =
        take(everywhere(0, size, kInt64), 0, tensors_[entry], /*negative=*/true) + tensors_[entry].to(kInt64);
    return where(index < 0, index + size, index);
  }

  void pick(int dim, int64_t position) {
    const int64_t size = view_.size(dim);
    view_ = select(view_, dim, position);
    offset_ += (position < 0 ? position + size : position) * strides_[dim];
    strides_ = without_dim(strides_, dim);
  }

  void add_dim(int dim) {
    view_ = unsqueeze(view_, dim);
    strides_ = with_dim(strides_, dim, 0);
  }

  void slice(int dim, const Slice& slice) {
    const Range range = range_of(slice, view_.size(dim));
    if (range.length != view_.size(dim) || range.step != 1) view_ = apply_primitive(Narrow{dim, range}, view_);
    offset_ += range.start * strides_[dim];
    strides_[dim] *= range.length > 1 ? range.step : 0;
  }

  /// These return the next dim to index.
  int add_tensor(int dim, const Tensor& tensor) {
    // PyTorch reads these as masks and NumPy as positions.
    if (tensor.dtype() == kUInt8) fail("a uint8 index is ambiguous. Convert it to int64 or bool with to().");
    dims_.push_back(dim);
    tensors_.push_back(tensor);
    return dim + 1;
  }

  int add_mask(int dim, const Tensor& mask) {
    const int64_t* sizes = view_.shape().begin() + dim;
    if (mask.shape() != Shape(sizes, sizes + mask.dim())) {
      fail("a mask of shape ", mask.shape(), " does not fit shape ", view_.shape(), " at dim ", dim, ".");
    }
    if (mask.dim() == 0) add_dim(dim);
    if (mask.dim() > 1) view_ = flatten(view_, dim, dim + mask.dim() - 1);
    for (int merged = 1; merged < mask.dim(); ++merged) strides_ = without_dim(strides_, dim);
    return add_tensor(dim, flatten(nonzero(flatten(mask))));
  }

  Tensor view_;
  // Where the elements of the view would lie in a row-major original.
  Strides strides_;
  int64_t offset_ = 0;
  Dims dims_;
  TensorList tensors_;
};

PickedPositions positions_at(const Shape& shape, const Index& index) {
  return Selection(everywhere(false, shape, kBool), index).positions();
}

}  // namespace internal

Tensor Tensor::operator[](const Index& index) const {
  const internal::Call call("index");
  return internal::Selection(*this, index).read();
}

}  // namespace lamina
