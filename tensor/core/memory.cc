#include <lamina/tensor/core/block_cache.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/memory.h>
#include <lamina/tensor/core/poison.h>
#include <lamina/tensor/core/storage.h>

#include <lamina/tensor/core/process_mutex.h>
#include <lamina/tensor/core/system_limits.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

namespace lamina {

using namespace internal;

namespace {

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
    // Other allocators cannot ask for the cache back, so half of the room is left to them. The cache takes half of what
    // tensors leave of the rest.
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
    if (private_cache != nullptr) {
      private_cache->give(data(), block, kMostPrivateBytes);
    } else {
      shared_cache.give(data(), block);
    }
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
