#include <lamina/tensor/core/poison.h>
#include <lamina/tensor/core/ref.h>

#include <array>
#include <new>

namespace lamina::internal {
namespace {

constexpr size_t kSizeStep = 64;
constexpr size_t kSizeCount = 17;
constexpr int kMostSpares = kAddressSanitizer ? 0 : 64;

struct Spare {
  Spare* next;
};

/// Freed objects of one size. It has no room before the thread's first allocation, or once the thread is ending.
struct Shelf {
  Spare* first;
  int room;
};

constinit thread_local std::array<Shelf, kSizeCount> shelves{};

struct ShelfKeeper {
  ShelfKeeper() { shelves.fill({nullptr, kMostSpares}); }
  ~ShelfKeeper() {
    for (Shelf& shelf : shelves) {
      while (shelf.first != nullptr) ::operator delete(std::exchange(shelf.first, shelf.first->next));
      shelf.room = 0;
    }
  }
};

}  // namespace

void* Counted::operator new(size_t size) {
  const size_t index = size / kSizeStep;
  if (index < kSizeCount && shelves[index].first != nullptr) {
    Shelf& shelf = shelves[index];
    ++shelf.room;
    return std::exchange(shelf.first, shelf.first->next);
  }
  if constexpr (kMostSpares > 0) thread_local const ShelfKeeper keeper;
  return ::operator new((index + 1) * kSizeStep);
}

void Counted::operator delete(void* object, size_t size) noexcept {
  const size_t index = size / kSizeStep;
  if (index >= kSizeCount || shelves[index].room == 0) return ::operator delete(object);
  Shelf& shelf = shelves[index];
  --shelf.room;
  shelf.first = new (object) Spare{shelf.first};
}

// Out of line, since every destructor of a handle calls it. A sole owner skips the locked instruction.
void Counted::release() const noexcept {
  if (unique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

}  // namespace lamina::internal
