#pragma once

#include <lamina/tensor/core/device.h>
#include <lamina/tensor/core/ref.h>

#include <cstddef>
#include <memory>

namespace lamina::internal {

/// A block of memory, shared by the tensors that view it.
class Storage : public Counted {
 public:
  /// `size` bytes that count towards `memory_stats`. Throws an `Error` if there are none to be had.
  static Ref<Storage> allocate(size_t size);

  size_t size() const { return size_; }
  std::byte* data() const { return data_; }
  Form form() const { return form_; }

  /// Asked of borrowed memory before each use. It throws if the elements are no longer those that were lent.
  virtual void check_unchanged() const {}

 protected:
  Storage(size_t size, std::byte* data, Form form = Form::kOwned) : size_(size), data_(data), form_(form) {}

 private:
  size_t size_;
  std::byte* data_;
  Form form_;
};

/// While one lives, the blocks that this thread frees are kept for it alone, so that they stay in its core's caches.
class PrivateBlocks {
 public:
  class Cache;

  PrivateBlocks();
  ~PrivateBlocks();

 private:
  std::unique_ptr<Cache> cache_;
  Cache* outer_;
};

}  // namespace lamina::internal
