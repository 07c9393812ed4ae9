#include <lamina/tensor/core/complex.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/cpu/complex_map.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/map.h>

namespace lamina::internal::backend {

namespace {

void copy_to_complex(const Tensor& out, const Tensor& source) {
  const auto as_words = [](const Tensor& z) { return dense(z).view_as(kInt64, z.shape(), dense(z).strides()); };
  if (out.dtype() == kComplex64 && source.dtype() == kComplex64) return copy_into(as_words(out), as_words(source));
  const Tensor pairs = pairs_in(out);
  if (is_complex(source.dtype())) return copy_into(pairs, pairs_in(source));
  const auto part = [&](int index) {
    return dense(pairs).view(out.shape(), without_dim(dense(pairs).strides(), out.dim()), index);
  };
  copy_into(part(0), source);
  copy_into(part(1), filled({}, 0, pairs.dtype()));
}

int64_t first_with_truth_value(const Tensor& x, bool value) {
  const Tensor flags = backend::contiguous(x, kBool);
  const bool* first = dense(flags).data<bool>();
  return std::find(first, first + flags.numel(), value) - first;
}

}  // namespace

void copy_into(const Tensor& out, const Tensor& source) {
  if (is_complex(out.dtype())) return copy_to_complex(out, source);
  map_into(out, source.dtype() == out.dtype() ? nullptr : cast_kernel(source.dtype(), out.dtype()), {&source, 1});
}

Tensor copied(const Tensor& x, DType dtype) {
  Tensor out = uninitialized(x.shape(), dtype);
  copy_into(out, x);
  return out;
}

Tensor contiguous(const Tensor& x, DType dtype) {
  return x.dtype() == dtype && dense(x).is_contiguous() ? x : copied(x, dtype);
}

Tensor owned(Tensor x) {
  if (dense(x).form() != Form::kBorrowed) return x;
  return copied(x, x.dtype());
}

Tensor uninitialized_along(const Tensor& piece, int dim, int64_t size) {
  const Shape one = with_size(piece.shape(), dim, 1);
  const Shape shape = with_size(one, dim, size);
  if (numel_of(shape) == 0) return uninitialized(shape, piece.dtype());
  Walk walk(one);
  walk.set(0, dense(dense(piece).view(one, dense(piece).strides())));
  Dims order = walk.by_stride(dim_range(0, piece.dim()));
  order.push_back(dim);
  return uninitialized(shape, packed_strides(shape, order), piece.dtype());
}

void binary_into(const Tensor& out, Binary::Function function, std::span<const Tensor> operands) {
  if (is_complex(out.dtype())) return map_complex_into(out, function, operands);
  map_into(out, binary_kernel(function, out.dtype()), operands);
}

bool has_kernel(Binary::Function function, DType dtype) {
  if (is_complex(dtype)) return function != Binary::kMaximum && function != Binary::kMinimum;
  return binary_kernel(function, dtype) != nullptr;
}

Dims innermost(int dim, int rank) {
  Dims order = {dim};
  for (int other = rank - 1; other >= 0; --other) {
    if (other != dim) order.push_back(other);
  }
  return order;
}

Tensor repacked(const Tensor& x, const Dims& inner_to_outer) {
  Tensor out = uninitialized(x.shape(), packed_strides(x.shape(), inner_to_outer), x.dtype());
  copy_into(out, x);
  return out;
}

std::pair<Tensor, Tensor> with_adjacent_lines(Tensor x, int dim) {
  const bool adjacent = dense(x).strides()[dim] == 1;
  if (adjacent && dense(x).is_sole_owner() && dense(x).is_contiguous()) return {x, x};
  Tensor out = uninitialized(x.shape(), packed_strides(x.shape(), innermost(dim, x.dim())), x.dtype());
  if (adjacent) return {std::move(out), std::move(x)};
  copy_into(out, x);
  return {out, out};
}

Tensor filled(const Shape& shape, Scalar value, DType dtype) {
  Tensor element = uninitialized({}, {}, dtype);
  const auto write = [&]<class T> { *dense(element).data<T>() = element_from<T>(value); };
  with_any_type(dtype, write);
  if (shape.empty()) return element;
  Tensor out = uninitialized(shape, dtype);
  copy_into(out, element);
  return out;
}

int64_t first_true(const Tensor& x) { return first_with_truth_value(x, true); }
int64_t first_zero(const Tensor& x) { return first_with_truth_value(x, false); }

}  // namespace lamina::internal::backend
