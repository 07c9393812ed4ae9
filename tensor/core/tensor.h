#pragma once

#include <lamina/tensor/core/device.h>
#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/ref.h>
#include <lamina/tensor/core/shape.h>
#include <lamina/tensor/core/small_vector.h>

#include <cstdint>
#include <iosfwd>
#include <limits>
#include <string>
#include <vector>

namespace lamina {

class Index;

namespace internal {

/// What a `Tensor` points to: a `DenseTensor`, or a `Wrapper` that a transform put around another tensor.
class TensorImpl : public Counted {
 public:
  /// The logical shape, without the dims that `vmap` hides.
  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  Form form() const { return form_; }

 protected:
  TensorImpl(Shape&& shape, DType dtype, Form form) : shape_(std::move(shape)), dtype_(dtype), form_(form) {}

 private:
  Shape shape_;
  DType dtype_;
  Form form_;
};

struct TensorAccess;
[[noreturn]] void fail_undefined_tensor();

}  // namespace internal

/// An n-dimensional array, and a value: copies are cheap, and no operation changes what another handle sees.
class Tensor {
 public:
  /// An undefined tensor, which can only be assigned to.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  // `&` keeps `x[0] = y` from compiling: it would assign to a temporary.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  /// False only if this was default-constructed or moved from.
  bool defined() const { return static_cast<bool>(impl_); }
  DType dtype() const { return impl().dtype(); }
  Device device() const;
  /// Inside `vmap`, the shape of one example.
  const Shape& shape() const& { return impl().shape(); }
  Shape shape() && { return impl().shape(); }
  /// The number of dims.
  int dim() const { return internal::rank_of(impl().shape()); }
  /// The size of one dim; negative dims count from the end.
  int64_t size(Dim dim) const;
  /// The number of elements.
  int64_t numel() const { return internal::numel_of(impl().shape()); }

  /// The same values in another dtype.
  Tensor to(DType dtype) const;
  /// `to(kMeta)` keeps only the shape and the dtype.
  Tensor to(Device device) const;

  /// NumPy's indexing: `x[0]`, `x[indices]`, `x[{Slice(1, 3), kNewAxis, -1}]`.
  Tensor operator[](const Index& index) const;

  /// The only element. It throws inside `vmap`, and if a floating `T` would drop a derivative: use `detach` for that.
  template <internal::AnyNumber T>
  T item() const;

  /// The elements in row-major order. It throws where `item` does.
  template <internal::AnyNumber T>
  std::vector<T> to_vector() const;

 private:
  friend struct internal::TensorAccess;

  internal::TensorImpl& impl() const {
    if (!defined()) internal::fail_undefined_tensor();
    return *impl_;
  }

  internal::Ref<internal::TensorImpl> impl_;
};

/// The elements as NumPy lays them out, inside any wrappers that the tensor wears.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& out, const Tensor& x);

namespace internal {

using TensorList = SmallVector<Tensor, 3>;
using Tensors = std::vector<Tensor>;

struct TensorAccess {
  static TensorImpl& impl(const Tensor& x) { return x.impl(); }

  template <class Impl, class... Args>
  static Tensor make(Args&&... args) {
    Tensor x;
    x.impl_ = Ref<TensorImpl>::make<Impl>(std::forward<Args>(args)...);
    return x;
  }
};

/// Whether two handles lead to one tensor, rather than to equal ones.
inline bool is_same_tensor(const Tensor& a, const Tensor& b) {
  return &TensorAccess::impl(a) == &TensorAccess::impl(b);
}

/// A tensor's elements, row-major in memory that `owner` keeps alive.
struct Elements {
  Tensor owner;
  const void* data;
};

enum class Reading : uint8_t { kItem, kVector };

/// The elements of `x` as `dtype`. If that is an integer type, they must lie in [`lowest`, `highest`].
Elements read_elements(const Tensor& x, Reading reading, DType dtype, int64_t lowest, uint64_t highest);

/// The element type that holds values of type `T`.
template <AnyNumber T>
using ElementFor =
    std::conditional_t<dtype_of<T>() == kInt64, int64_t, std::conditional_t<dtype_of<T>() == kFloat64, double, T>>;

template <AnyNumber T>
Elements read_elements(const Tensor& x, Reading reading) {
  using Limits = std::numeric_limits<std::conditional_t<std::integral<T>, T, int64_t>>;
  return read_elements(x, reading, dtype_of<T>(), Limits::lowest(), Limits::max());
}

}  // namespace internal

template <internal::AnyNumber T>
T Tensor::item() const {
  const internal::Elements elements = internal::read_elements<T>(*this, internal::Reading::kItem);
  return static_cast<T>(*static_cast<const internal::ElementFor<T>*>(elements.data));
}

template <internal::AnyNumber T>
std::vector<T> Tensor::to_vector() const {
  const internal::Elements elements = internal::read_elements<T>(*this, internal::Reading::kVector);
  const auto* first = static_cast<const internal::ElementFor<T>*>(elements.data);
  return std::vector<T>(first, first + numel());
}

}  // namespace lamina
