#include "allocation/heap.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace lamina::test {
namespace {

constinit std::atomic<int64_t> heap_bytes = 0;
constinit std::atomic<int64_t> successes_left = 0;
constinit std::atomic<int64_t> failures_left = 0;
constinit std::atomic<bool> has_failed = false;

void* allocate_or_null(size_t size, std::align_val_t alignment = {}) noexcept {
  if (failures_left > 0 && successes_left-- <= 0 && failures_left-- > 0) {
    has_failed = true;
    return nullptr;
  }
  void* block = nullptr;
  if (posix_memalign(&block, std::max(static_cast<size_t>(alignment), alignof(std::max_align_t)), size) != 0)
    return nullptr;
  heap_bytes += static_cast<int64_t>(malloc_usable_size(block));
  return block;
}

void* allocate_or_throw(size_t size, std::align_val_t alignment = {}) {
  if (void* block = allocate_or_null(size, alignment)) return block;
  throw std::bad_alloc();
}

// Once it is inlined, g++ takes this `free` for a mismatch with operator new.
[[gnu::noinline]] void give_back(void* block) noexcept {
  heap_bytes -= static_cast<int64_t>(malloc_usable_size(block));
  std::free(block);
}

}  // namespace

int64_t live_heap_bytes() { return heap_bytes; }

FailingAllocations::FailingAllocations(int64_t first, int64_t count) {
  has_failed = false;
  successes_left = first;
  failures_left = count;
}

FailingAllocations::~FailingAllocations() { failures_left = 0; }

bool FailingAllocations::happened() { return has_failed; }

}  // namespace lamina::test

// A sanitizer defines every form, so none can be left to call another.
#define LAMINA_REPLACE(new_operator, delete_operator)                                                              \
  void* new_operator(size_t size) { return lamina::test::allocate_or_throw(size); }                                \
  void* new_operator(size_t size, std::align_val_t align) { return lamina::test::allocate_or_throw(size, align); } \
  void* new_operator(size_t size, const std::nothrow_t&) noexcept { return lamina::test::allocate_or_null(size); } \
  void* new_operator(size_t size, std::align_val_t align, const std::nothrow_t&) noexcept {                        \
    return lamina::test::allocate_or_null(size, align);                                                            \
  }                                                                                                                \
  void delete_operator(void* block) noexcept { lamina::test::give_back(block); }                                   \
  void delete_operator(void* block, size_t) noexcept { lamina::test::give_back(block); }                           \
  void delete_operator(void* block, std::align_val_t) noexcept { lamina::test::give_back(block); }                 \
  void delete_operator(void* block, size_t, std::align_val_t) noexcept { lamina::test::give_back(block); }
LAMINA_REPLACE(operator new, operator delete)
LAMINA_REPLACE(operator new[], operator delete[])
#undef LAMINA_REPLACE
