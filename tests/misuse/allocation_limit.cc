// Makes this program's large allocations fail, so that a call with a huge size ends at once on any machine.
#include <cstdlib>
#include <new>

namespace {

constexpr size_t kLargestAllocation = size_t{16} << 20;

void* or_throw(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace

// The elements of tensors come from here.
void* operator new(size_t size, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  void* block = nullptr;
  return size <= kLargestAllocation && posix_memalign(&block, static_cast<size_t>(alignment), size) == 0 ? block
                                                                                                         : nullptr;
}

void* operator new(size_t size, std::align_val_t alignment) {
  return or_throw(operator new(size, alignment, std::nothrow));
}

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return size > kLargestAllocation ? nullptr : std::malloc(size);
}

void* operator new(size_t size) { return or_throw(operator new(size, std::nothrow)); }

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/, std::align_val_t /*alignment*/) noexcept { std::free(block); }
