#pragma once

#include <lamina/tensor/core/ref.h>

#include <cstddef>

namespace lamina::internal {

/// A block of memory, shared by the tensors that view it.
class Storage : public Counted {
 public:
  /// `size` bytes that count towards `memory_stats`. Throws an `Error` if there are none to be had.
  static Ref<Storage> allocate(size_t size);

  size_t size() const { return size_; }
  std::byte* data() const { return data_; }

 protected:
  Storage(size_t size, std::byte* data) : size_(size), data_(data) {}

 private:
  size_t size_;
  std::byte* data_;
};

}  // namespace lamina::internal
