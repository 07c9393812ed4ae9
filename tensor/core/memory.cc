#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/memory.h>
#include <lamina/tensor/core/poison.h>
#include <lamina/tensor/core/storage.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <new>

namespace lamina {

using namespace internal;

namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Four size classes to each doubling. The unused end of a large block is never touched, so it costs no memory.
constexpr int kClassBits = 2;
constexpr size_t kClassCount = 64 << kClassBits;

struct SizeClass {
  explicit SizeClass(size_t request) {
    const size_t last_byte = std::max(request, kAlignment) - 1;
    const int shift = std::bit_width(last_byte) - 1 - kClassBits;
    bytes = ((last_byte >> shift) + 1) << shift;
    index = (static_cast<size_t>(shift) << kClassBits) + (last_byte >> shift);
  }

  size_t bytes;
  size_t index;
};

std::align_val_t alignment_of(SizeClass size) {
  return std::align_val_t{size.bytes < kHugePage ? kAlignment : kHugePage};
}

// Page faults, not arithmetic, dominate a call that writes a large result into fresh memory. Huge pages cut their
// number, and the cache below avoids them altogether.
void* system_allocate(SizeClass size) {
  void* block = ::operator new(size.bytes, alignment_of(size), std::nothrow);
  if (block != nullptr && size.bytes >= kHugePage) madvise(block, size.bytes, MADV_HUGEPAGE);
  return block;
}

void system_free(void* block, SizeClass size) noexcept { ::operator delete(block, alignment_of(size)); }

/// Freed blocks by size class. Each is linked through its own first bytes, so that freeing allocates nothing.
class BlockCache {
 public:
  /// The most recently freed block of the class, which is the likeliest to be in the CPU's cache.
  void* take(SizeClass size) {
    const std::lock_guard lock(mutex_);
    Block* block = newest_[size.index];
    if (block != nullptr) unlink(block);
    return block;
  }

  void give(void* memory, SizeClass size) noexcept {
    const std::lock_guard lock(mutex_);
    if (size.bytes > limit_) return system_free(memory, size);
    shrink_to(limit_ - size.bytes);
    Block*& newest = newest_[size.index];
    poison(memory, size.bytes);
    unpoison(memory, sizeof(Block));
    auto* block = new (memory) Block{.size = size, .older = newest, .earlier = latest_};
    if (newest != nullptr) newest->newer = block;
    (latest_ != nullptr ? latest_->later : earliest_) = block;
    newest = latest_ = block;
    bytes_ += size.bytes;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
  }

  void move_all_to(BlockCache& other) noexcept {
    while (Block* block = earliest_) {
      unlink(block);
      other.give(block, block->size);
    }
  }

  void set_limit(size_t limit) {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
    shrink_to(limit);
  }

  size_t bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  struct Block {
    SizeClass size;
    Block* older = nullptr;  // Within its class.
    Block* newer = nullptr;
    Block* earlier = nullptr;  // Among all blocks.
    Block* later = nullptr;
  };
  static_assert(sizeof(Block) <= kAlignment);

  void unlink(Block* block) {
    (block->newer != nullptr ? block->newer->older : newest_[block->size.index]) = block->older;
    if (block->older != nullptr) block->older->newer = block->newer;
    (block->later != nullptr ? block->later->earlier : latest_) = block->earlier;
    (block->earlier != nullptr ? block->earlier->later : earliest_) = block->later;
    bytes_ -= block->size.bytes;
  }

  void shrink_to(size_t bytes) {
    while (bytes_ > bytes) {
      Block* block = earliest_;
      unlink(block);
      system_free(block, block->size);
    }
  }

  std::mutex mutex_;
  std::array<Block*, kClassCount> newest_{};
  Block* earliest_ = nullptr;
  Block* latest_ = nullptr;
  size_t bytes_ = 0;
  size_t limit_ = size_t{2} << 30;
};

// Never destroyed, so that it outlives tensors with static storage.
BlockCache& cache() {
  static auto* const instance = new BlockCache;
  return *instance;
}

}  // namespace

class internal::PrivateBlocks::Cache : public BlockCache {};

namespace {

constinit thread_local PrivateBlocks::Cache* private_cache = nullptr;

constinit std::atomic<size_t> current_bytes = 0;
constinit std::atomic<size_t> peak_bytes = 0;

/// Storage that counts towards the statistics.
class CountedStorage : public Storage {
 public:
  CountedStorage(size_t size, std::byte* data) : Storage(size, data) {
    const size_t current = current_bytes.fetch_add(size, std::memory_order_relaxed) + size;
    size_t peak = peak_bytes.load(std::memory_order_relaxed);
    while (current > peak && !peak_bytes.compare_exchange_weak(peak, current, std::memory_order_relaxed)) {
    }
  }
  ~CountedStorage() override { current_bytes.fetch_sub(size(), std::memory_order_relaxed); }
};

// Small tensors keep their elements inside the storage object, which spares them an allocation and the cache's lock.
constexpr size_t kTinyBytes = 80;
constexpr size_t kSmallBytes = 960;

template <size_t kCapacity>
class InlineStorage final : public CountedStorage {
 public:
  explicit InlineStorage(size_t size) : CountedStorage(size, bytes_) { poison(bytes_ + size, kCapacity - size); }

 private:
  alignas(double) std::byte bytes_[kCapacity];
};

class CachedStorage final : public CountedStorage {
 public:
  explicit CachedStorage(size_t size) : CountedStorage(size, acquire(size)) {}
  ~CachedStorage() override { (private_cache != nullptr ? *private_cache : cache()).give(data(), SizeClass(size())); }

 private:
  static std::byte* acquire(size_t bytes) {
    const SizeClass size(bytes);
    void* block = private_cache != nullptr ? private_cache->take(size) : nullptr;
    if (block == nullptr) block = cache().take(size);
    if (block == nullptr) block = system_allocate(size);
    if (block == nullptr) {
      empty_cache();
      block = system_allocate(size);
    }
    if (block == nullptr) fail(Cause::kResourceExhausted, "out of memory for a tensor of ", bytes, " bytes.");
    poison(block, size.bytes);
    unpoison(block, bytes);
    return static_cast<std::byte*>(block);
  }
};

}  // namespace

MemoryStats memory_stats() { return {current_bytes.load(), peak_bytes.load(), cache().bytes()}; }

void reset_peak_memory() { peak_bytes = current_bytes.load(); }

void empty_cache() { cache().clear(); }

void set_cache_limit(size_t bytes) { cache().set_limit(bytes); }

PrivateBlocks::PrivateBlocks()
    : cache_(std::make_unique<Cache>()), outer_(std::exchange(private_cache, cache_.get())) {}

PrivateBlocks::~PrivateBlocks() {
  private_cache = outer_;
  cache_->move_all_to(cache());
}

Ref<Storage> Storage::allocate(size_t size) {
  if (size <= kTinyBytes) return Ref<Storage>::make<InlineStorage<kTinyBytes>>(size);
  if (size <= kSmallBytes) return Ref<Storage>::make<InlineStorage<kSmallBytes>>(size);
  return Ref<Storage>::make<CachedStorage>(size);
}

}  // namespace lamina
