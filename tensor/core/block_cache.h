#pragma once

#include <lamina/tensor/core/poison.h>

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <new>

// Blocks of memory from the system, and a list of those that are free. memory.cc decides how many to keep.
namespace lamina::internal {

inline constexpr size_t kBlockAlignment = 64;
inline constexpr size_t kHugePage = size_t{2} << 20;

// Four size classes to each doubling. The unused end of a large block is never touched, so it costs no memory.
inline constexpr int kSizeClassBits = 2;
inline constexpr size_t kSizeClassCount = 64 << kSizeClassBits;

struct SizeClass {
  explicit SizeClass(size_t request) {
    const size_t last_byte = std::max(request, kBlockAlignment) - 1;
    const int shift = std::bit_width(last_byte) - 1 - kSizeClassBits;
    bytes = ((last_byte >> shift) + 1) << shift;
    index = (static_cast<size_t>(shift) << kSizeClassBits) + (last_byte >> shift);
  }

  size_t bytes;
  size_t index;
};

inline std::align_val_t alignment_of(SizeClass size) {
  return std::align_val_t{size.bytes < kHugePage ? kBlockAlignment : kHugePage};
}

// Page faults, not arithmetic, dominate a call that writes a large result into fresh memory. Huge pages cut their
// number, and the cache below avoids them altogether.
inline void* system_allocate(SizeClass size) {
  void* block = ::operator new(size.bytes, alignment_of(size), std::nothrow);
  if (block != nullptr && size.bytes >= kHugePage) madvise(block, size.bytes, MADV_HUGEPAGE);
  return block;
}

inline void system_free(void* block, SizeClass size) noexcept { ::operator delete(block, alignment_of(size)); }

/// Freed blocks by size class. Each is linked through its own first bytes, so that freeing allocates nothing.
class BlockCache {
 public:
  /// The most recently freed block of the class, which is the likeliest to be in the CPU's cache.
  void* take(SizeClass size) {
    Block* block = newest_[size.index];
    if (block != nullptr) unlink(block);
    return block;
  }

  /// Keeps the block, and lets the oldest ones go until the cache holds at most `limit` bytes.
  void give(void* memory, SizeClass size, size_t limit) noexcept {
    if (size.bytes > limit) {
      shrink_to(limit);
      return system_free(memory, size);
    }
    shrink_to(limit - size.bytes);
    Block*& newest = newest_[size.index];
    poison(memory, size.bytes);
    unpoison(memory, sizeof(Block));
    auto* block = new (memory) Block{.size = size, .older = newest, .earlier = latest_};
    if (newest != nullptr) newest->newer = block;
    (latest_ != nullptr ? latest_->later : earliest_) = block;
    newest = latest_ = block;
    bytes_ += size.bytes;
  }

  template <class Other>
  void move_all_to(Other& other) noexcept {
    while (Block* block = earliest_) {
      unlink(block);
      other.give(block, block->size);
    }
  }

  void shrink_to(size_t bytes) {
    while (bytes_ > bytes) {
      Block* block = earliest_;
      unlink(block);
      system_free(block, block->size);
    }
  }

  size_t bytes() const { return bytes_; }

 private:
  struct Block {
    SizeClass size;
    Block* older = nullptr;  // Within its class.
    Block* newer = nullptr;
    Block* earlier = nullptr;  // Among all blocks.
    Block* later = nullptr;
  };
  static_assert(sizeof(Block) <= kBlockAlignment);

  void unlink(Block* block) {
    (block->newer != nullptr ? block->newer->older : newest_[block->size.index]) = block->older;
    if (block->older != nullptr) block->older->newer = block->newer;
    (block->later != nullptr ? block->later->earlier : latest_) = block->earlier;
    (block->earlier != nullptr ? block->earlier->later : earliest_) = block->later;
    bytes_ -= block->size.bytes;
  }

  std::array<Block*, kSizeClassCount> newest_{};
  Block* earliest_ = nullptr;
  Block* latest_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace lamina::internal
