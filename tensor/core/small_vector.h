#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>

namespace lamina::internal {
/// `value` as a `T`. An integer that does not fit becomes the nearest that does, so that it is refused as out of range
/// and cannot wrap around to a valid size or dim.
template <class T, class From>
constexpr T saturated(From&& value) {
  using Plain = std::remove_cvref_t<From>;
  if constexpr (std::integral<T> && std::integral<Plain> && !std::same_as<T, Plain> && !std::same_as<T, bool>) {
    if (std::cmp_greater(+value, std::numeric_limits<T>::max())) return std::numeric_limits<T>::max();
    if (std::cmp_less(+value, std::numeric_limits<T>::min())) return std::numeric_limits<T>::min();
  }
  return static_cast<T>(std::forward<From>(value));
}

// Alone in a namespace, so that a call with a `Shape` does not also look for its function among the internal ones.
namespace containers {

/// A vector whose first `N` elements live inline. Abseil's checks bounds in release builds and costs each file that
/// includes it most of a second, and this one is under every operation and in every user's build.
template <class T, size_t N>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): the union member stays unconstructed.

  // The other constructors delegate to that one, so that the destructor runs if they throw.

  /// The given elements. Unlike an initializer list this moves them, and takes any mix of integer types.
  template <class... Items>
    requires(sizeof...(Items) > 0 &&
             ((std::integral<T> ? std::integral<std::decay_t<Items>> : std::same_as<std::decay_t<Items>, T>) && ...))
  SmallVector(Items&&... items) : SmallVector() {
    reserve(sizeof...(Items));
    (push_reserved(saturated<T>(std::forward<Items>(items))), ...);
  }

  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) : SmallVector() {  // NOLINT(performance-unnecessary-value-param)
    append(first, last);
  }

  SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
  SmallVector(SmallVector&& other) noexcept { steal(other); }
  SmallVector& operator=(SmallVector other) noexcept {
    release();
    steal(other);
    return *this;
  }
  ~SmallVector() { release(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::integral auto i) { return data_[i]; }
  const T& operator[](std::integral auto i) const { return data_[i]; }
  T& front() { return data_[0]; }
  const T& front() const { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    reserve(size_ + 1);
    push_reserved(std::move(value));
  }
  void pop_back() { std::destroy_at(data_ + --size_); }
  void resize(size_t size, const T& value = T()) {
    reserve(size);
    while (size_ > size) pop_back();
    while (size_ < size) push_reserved(T(value));
  }
  void insert(const T* position, T value) {
    const ptrdiff_t index = position - data_;
    push_back(std::move(value));
    for (T* p = &back(); p != data_ + index; --p) std::swap(p[0], p[-1]);
  }
  void erase(const T* position) {
    for (T* p = data_ + (position - data_); p != &back(); ++p) p[0] = std::move(p[1]);
    pop_back();
  }
  template <class Iterator>
  void append(Iterator first, Iterator last) {  // NOLINT(performance-unnecessary-value-param)
    for (; first != last; ++first) push_back(saturated<T>(*first));
  }

 protected:
  bool equals(const SmallVector& other) const {
    if (size_ != other.size_) return false;
    for (size_t i = 0; i < size_; ++i) {
      if (data_[i] != other.data_[i]) return false;
    }
    return true;
  }

 private:
  void push_reserved(T&& value) noexcept { std::construct_at(data_ + size_++, std::move(value)); }

  void reserve(size_t size) {
    if (size > capacity_) grow(size);
  }

  [[gnu::noinline]] void grow(size_t size) {
    const size_t capacity = std::max<size_t>(size, size_t{2} * capacity_);
    T* data = std::allocator<T>().allocate(capacity);
    std::uninitialized_move_n(data_, size_, data);
    release();
    data_ = data;
    capacity_ = static_cast<uint32_t>(capacity);
  }

  void release() noexcept {
    std::destroy_n(data_, size_);
    if (data_ != inline_) [[unlikely]]
      std::allocator<T>().deallocate(data_, capacity_);
  }

  void steal(SmallVector& other) noexcept {
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, N);
    if (other.data_ != other.inline_) {
      data_ = std::exchange(other.data_, other.inline_);
      return;
    }
    data_ = inline_;
    for (size_t i = 0; i < size_; ++i) {
      std::construct_at(data_ + i, std::move(other.data_[i]));
      std::destroy_at(other.data_ + i);
    }
  }

  T* data_ = inline_;
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  union {
    T inline_[N];
  };
};

}  // namespace containers

using containers::SmallVector;

}  // namespace lamina::internal
