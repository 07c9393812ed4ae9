#pragma once

#include <lamina/tensor/buffer/element.h>
#include <lamina/tensor/core/scoped_value.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/subscript.h>

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace lamina {
namespace internal {

enum class Use : uint8_t { kRead, kWrite, kReadWrite };
struct BufferAccess;

}  // namespace internal

/// Strided memory that can be written. It is a handle: copies and parts share the elements, and like `std::span` a
/// const one still writes them.
class Buffer {
 public:
  /// New row-major memory, whose elements are yet to be written.
  Buffer(const Shape& shape, DType dtype, Device device = kCpu);

  /// The caller's memory. `data` is the element at index 0, and `strides` count elements; empty ones are row-major.
  /// `deleter` runs once: when no buffer or view is left, or at once if this throws.
  template <class T>
  Buffer(T* data, const Shape& shape, const Shape& strides = {},
         std::type_identity_t<std::function<void(T*)>> deleter = {})
      : Buffer(owner_of(data, std::move(deleter)), data, internal::element_dtype<T>(), shape, strides) {}

  /// The same, for a dtype that is known only at run time. It is deduced so that the shape `{}` cannot pass for one.
  Buffer(void* data, std::same_as<DType> auto dtype, const Shape& shape, const Shape& strides = {},
         std::function<void(void*)> deleter = {})
      : Buffer(owner_of(data, std::move(deleter)), data, dtype, shape, strides) {}

  Buffer(const Buffer&) = default;
  Buffer(Buffer&&) noexcept = default;
  // `&` keeps `buffer.select(0, i) = other` from compiling: it would write no element.
  Buffer& operator=(const Buffer&) & = default;
  Buffer& operator=(Buffer&&) & noexcept = default;
  ~Buffer() = default;

  DType dtype() const { return elements_.dtype(); }
  Device device() const { return elements_.device(); }
  const Shape& shape() const& { return elements_.shape(); }
  Shape shape() && { return elements_.shape(); }
  /// The distance in elements between neighbours along each dim.
  const Shape& strides() const&;
  Shape strides() && { return strides(); }
  int dim() const { return elements_.dim(); }
  int64_t size(Dim dim) const { return elements_.size(dim); }
  int64_t numel() const { return elements_.numel(); }

  /// Buffers of the same memory: a Python slice along `dim`, one index along it, or the dims in another order.
  Buffer slice(Dim dim, const Slice& slice) const;
  Buffer select(Dim dim, int64_t index) const;
  Buffer transpose(Dim dim0, Dim dim1) const;
  Buffer permute(const Dims& dims) const;

  /// The elements as a tensor, without a copy. Once any of them is written, using it or a view of it is an error.
  Tensor view() const;
  /// A copy of the elements, which later writes do not affect.
  Tensor snapshot() const;

  /// The element at index 0, for a kernel that reads the elements, writes all of them, or does both. The use is
  /// recorded now, so ask again for each run of the kernel.
  template <class T>
  const T* read_data() const {
    return static_cast<const T*>(data("read_data", internal::element_dtype<T>(), internal::Use::kRead));
  }
  template <class T>
  T* write_data() const {
    return static_cast<T*>(data("write_data", internal::element_dtype<T>(), internal::Use::kWrite));
  }
  template <class T>
  T* read_write_data() const {
    return static_cast<T*>(data("read_write_data", internal::element_dtype<T>(), internal::Use::kReadWrite));
  }

  /// Records a write through a pointer that the caller already had.
  void mark_written() const;

 private:
  friend struct internal::BufferAccess;

  explicit Buffer(Tensor elements) : elements_(std::move(elements)) {}
  Buffer(std::shared_ptr<void> owner, void* data, DType dtype, const Shape& shape, const Shape& strides);

  template <class T>
  static std::shared_ptr<void> owner_of(T* data, std::function<void(T*)> deleter) {
    return deleter ? std::shared_ptr<void>(data, std::move(deleter)) : nullptr;
  }

  void* data(const char* name, DType dtype, internal::Use use) const;

  Tensor elements_;
};

/// Buffers that this thread allocates while one lives remember which elements were written, at a byte for each.
/// Reading any other is then an error, for as long as the buffer lasts.
class [[nodiscard]] BufferDebugMode {
 public:
  BufferDebugMode() : scope_(on_, true) {}

  /// Whether one lives on this thread.
  static bool is_on() { return on_; }

 private:
  [[gnu::visibility("default")]] static inline constinit thread_local bool on_ = false;

  internal::ScopedValue<bool> scope_;
};

}  // namespace lamina
