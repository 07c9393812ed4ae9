#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/complex.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/ops/literal.h>

namespace lamina {

using namespace internal;

TensorLiteral::TensorLiteral(std::initializer_list<TensorLiteral> items) {
  const Call call("tensor");
  for (const TensorLiteral& item : items) {
    if (item.shape_ != items.begin()->shape_) {
      fail("the rows of a literal must have one shape, but got ", items.begin()->shape_, " and ", item.shape_, ".");
    }
    values_.insert(values_.end(), item.values_.begin(), item.values_.end());
    dtype_ = promote_types(dtype_, item.dtype_);
    shape_ = item.shape_;
  }
  shape_ = with_dim(shape_, 0, static_cast<int64_t>(items.size()));
  if (values_.empty()) dtype_ = default_dtype();
}

Tensor tensor(const TensorLiteral& literal, std::optional<DType> dtype) {
  const Call call("tensor");
  Tensor result = uninitialized(literal.shape_, dtype.value_or(literal.dtype_));
  const auto write = [&]<class T> {
    std::ranges::transform(literal.values_, dense(result).data<T>(), backend::element_from<T>);
  };
  with_any_type(result.dtype(), write);
  return result;
}

std::pair<Tensor, void*> internal::tensor_to_fill(const Shape& shape, DType dtype, size_t count) {
  const Call call("tensor");
  check_shape(shape);
  if (std::cmp_not_equal(numel_of(shape), count)) {
    fail("shape ", shape, " has ", numel_of(shape), " elements, but got ", count, " values.");
  }
  const Tensor result = uninitialized(shape, dtype);
  return {result, dense(result).bytes()};
}

void internal::check_is_int64(const char* call, Scalar value) {
  const Call scope(call);
  check_fits(value, INT64_MIN, INT64_MAX);
}

}  // namespace lamina
