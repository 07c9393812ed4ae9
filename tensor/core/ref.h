#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace lamina::internal {

/// Base of objects shared through `Ref`. The count is intrusive so that a handle is one pointer.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

  /// Every operation makes and drops a few of these, so each thread keeps some spare.
  static void* operator new(size_t size);
  static void operator delete(void* object, size_t size) noexcept;

  bool unique() const { return count_.load(std::memory_order_acquire) == 1; }
  void retain() const { count_.fetch_add(1, std::memory_order_relaxed); }
  void release() const noexcept;

 private:
  mutable std::atomic<int64_t> count_ = 1;
};

/// A shared owner of a `Counted`.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  template <class Derived = T, class... Args>
  static Ref make(Args&&... args) {
    return Ref(new Derived(std::forward<Args>(args)...));
  }
  /// One more owner of an object that already has one.
  static Ref share(T& object) {
    object.retain();
    return Ref(&object);
  }

  explicit operator bool() const { return object_ != nullptr; }
  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }

 private:
  explicit Ref(T* object) : object_(object) {}

  T* object_ = nullptr;
};

}  // namespace lamina::internal
