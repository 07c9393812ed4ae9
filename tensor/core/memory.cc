#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/memory.h>
#include <lamina/tensor/core/poison.h>
#include <lamina/tensor/core/storage.h>
#include <sys/mman.h>

#include <lamina/tensor/core/process_mutex.h>
#include <lamina/tensor/core/system_limits.h>
#include <unistd.h>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <new>
#include <optional>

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
  static_assert(sizeof(Block) <= kAlignment);

  void unlink(Block* block) {
    (block->newer != nullptr ? block->newer->older : newest_[block->size.index]) = block->older;
    if (block->older != nullptr) block->older->newer = block->newer;
    (block->later != nullptr ? block->later->earlier : latest_) = block->earlier;
    (block->earlier != nullptr ? block->earlier->later : earliest_) = block->later;
    bytes_ -= block->size.bytes;
  }

  std::array<Block*, kClassCount> newest_{};
  Block* earliest_ = nullptr;
  Block* latest_ = nullptr;
  size_t bytes_ = 0;
};

constinit std::atomic<size_t> current_bytes = 0;
constinit std::atomic<size_t> peak_bytes = 0;

/// The cache that all threads share.
class SharedCache {
 public:
  void* take(SizeClass size) {
    const std::lock_guard lock(mutex_of(SharedState::kMemory));
    void* block = blocks_.take(size);
    if (block == nullptr) prepare_to_grow(size);
    return block;
  }

  void give(void* block, SizeClass size) noexcept {
    const std::lock_guard lock(mutex_of(SharedState::kMemory));
    if (size.bytes >= kHugePage) address_space_ = address_space_limit();
    blocks_.give(block, size, allowance());
  }

  void clear() {
    const std::lock_guard lock(mutex_of(SharedState::kMemory));
    blocks_.shrink_to(0);
    most_used_ = 0;
  }

  void set_limit(size_t limit) {
    const std::lock_guard lock(mutex_of(SharedState::kMemory));
    users_limit_ = limit;
    blocks_.shrink_to(allowance());
  }

  size_t bytes() const {
    const std::lock_guard lock(mutex_of(SharedState::kMemory));
    return blocks_.bytes();
  }

 private:
  void prepare_to_grow(SizeClass size) {
    most_used_ = std::max(most_used_, current_bytes + size.bytes);
    if (size.bytes < kHugePage) return;
    if (memory_ == kUnlimited)
      memory_ = std::min<uint64_t>(container_limits().bytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    address_space_ = address_space_limit();
    blocks_.shrink_to(allowance());
  }

  size_t allowance() const {
    constexpr size_t kAlways = size_t{8} << 20;
    constexpr size_t kMostByDefault = size_t{2} << 30;
    // Blocks of different sizes are needed at different times, so a repeated step takes somewhat more than its peak.
    const size_t useful = kAlways + most_used_ + most_used_ / 2;
    if (users_limit_) return std::min(useful, *users_limit_);
    // Others cannot ask for the cache back, so it leaves them the upper half of the room, and more as tensors fill the
    // lower.
    const size_t half = std::min(memory_, address_space_) / 2;
    return std::min({useful, kMostByDefault, kAlways + (half - std::min(half, most_used_)) / 2});
  }

  BlockCache blocks_;
  size_t most_used_ = 0;
  std::optional<size_t> users_limit_;
  uint64_t memory_ = kUnlimited;
  uint64_t address_space_ = kUnlimited;
};

// It has no destructor, so it outlives tensors with static storage.
constinit SharedCache shared_cache;

}  // namespace

class internal::PrivateBlocks::Cache : public BlockCache {};

namespace {

constexpr size_t kMostPrivateBytes = size_t{64} << 20;
constinit thread_local PrivateBlocks::Cache* private_cache = nullptr;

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
  ~CachedStorage() override {
    const SizeClass block(size());
    private_cache != nullptr ? private_cache->give(data(), block, kMostPrivateBytes) : shared_cache.give(data(), block);
  }

 private:
  static std::byte* acquire(size_t bytes) {
    const SizeClass size(bytes);
    void* block = private_cache != nullptr ? private_cache->take(size) : nullptr;
    if (block == nullptr) block = shared_cache.take(size);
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

MemoryStats memory_stats() { return {current_bytes.load(), peak_bytes.load(), shared_cache.bytes()}; }

void reset_peak_memory() { peak_bytes = current_bytes.load(); }

void internal::raise_peak_memory(size_t bytes) { peak_bytes = std::max(bytes, peak_bytes.load()); }

void empty_cache() { shared_cache.clear(); }

void set_cache_limit(size_t bytes) { shared_cache.set_limit(bytes); }

PrivateBlocks::PrivateBlocks()
    : cache_(std::make_unique<Cache>()), outer_(std::exchange(private_cache, cache_.get())) {}

PrivateBlocks::~PrivateBlocks() {
  private_cache = outer_;
  cache_->move_all_to(shared_cache);
}

Ref<Storage> Storage::allocate(size_t size) {
  if (size <= kTinyBytes) return Ref<Storage>::make<InlineStorage<kTinyBytes>>(size);
  if (size <= kSmallBytes) return Ref<Storage>::make<InlineStorage<kSmallBytes>>(size);
  return Ref<Storage>::make<CachedStorage>(size);
}

}  // namespace lamina
