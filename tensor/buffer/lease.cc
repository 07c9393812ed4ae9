#include <lamina/tensor/buffer/lease.h>
#include <lamina/tensor/buffer/overlap.h>
#include <lamina/tensor/core/fail.h>

#include <lamina/tensor/core/process_mutex.h>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>

namespace lamina::internal {
namespace {

class Lease;

/// The size of a lease, which bounds how far before a write it can begin and still reach it.
struct Reach {
  int span_bits;   ///< It spans fewer than 2^`span_bits` bytes,
  int64_t period;  ///< and in rows of this many bytes,
  int64_t width;   ///< it lies within so many columns.
  auto operator<=>(const Reach&) const = default;
};

/// Where a lease begins: in which stretch of 2^`span_bits` bytes, and in which column.
struct Start {
  uintptr_t stretch;
  int64_t column;
  auto operator<=>(const Start&) const = default;
};

using Leases = std::multimap<Start, Lease*>;

/// The leases that are neither revoked nor destroyed. They are found by address, since two buffers can wrap one memory.
/// Its mutex must be held. It is never destroyed, so that it outlives static tensors.
std::map<Reach, Leases>& live_leases() {
  static auto* const leases = new std::map<Reach, Leases>;
  return *leases;
}

int64_t column_of(uintptr_t address, int64_t period) { return static_cast<int64_t>(address % period); }

class Lease final : public Storage {
 public:
  explicit Lease(const Tensor& elements)
      : Storage(0, dense(elements).bytes(), Form::kBorrowed), elements_(elements), footprint_(dense(elements)) {
    const int64_t period = footprint_.period();
    const auto span_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(footprint_.span())));
    reach_ = {span_bits, period, static_cast<int64_t>(std::bit_ceil<uint64_t>(footprint_.width_modulo(period)))};
    const Start start{footprint_.begin() >> span_bits, column_of(footprint_.begin(), period)};
    const std::scoped_lock lock(mutex_of(SharedState::kLeases));
    entry_ = live_leases()[reach_].emplace(start, this);
  }

  ~Lease() override {
    const std::scoped_lock lock(mutex_of(SharedState::kLeases));
    if (revoked_) return;
    const auto alike = live_leases().find(reach_);
    alike->second.erase(entry_);
    if (alike->second.empty()) live_leases().erase(alike);
  }

  /// Whether it was revoked, and so must leave the registry.
  bool revoke_if_touched(const Footprint& written) {
    const bool is_touched = footprint_.overlap_with(written) != Overlap::kNone;
    revoked_ = is_touched;
    return is_touched;
  }

  void check_unchanged() const override {
    if (!revoked_) return;
    fail(Cause::kFailedPrecondition,
         "got a view of a Buffer that has been written since the view was taken. Take a new view(), or use snapshot() "
         "for a tensor that must outlast a write, such as one that a pullback saves.");
  }

 private:
  Tensor elements_;
  Footprint footprint_;
  Reach reach_{};
  Leases::iterator entry_;
  std::atomic<bool> revoked_ = false;
};

void revoke_among(Leases& leases, const Reach& reach, const Footprint& written) {
  const auto test_columns = [&](uintptr_t stretch, int64_t first, int64_t end) {
    for (auto entry = leases.lower_bound({stretch, first});
         entry != leases.end() && entry->first < Start{stretch, end};) {
      entry = entry->second->revoke_if_touched(written) ? leases.erase(entry) : std::next(entry);
    }
  };
  const int64_t period = reach.period;
  const int64_t first = (column_of(written.begin(), period) + 2 * period - reach.width) % period;
  const int64_t end = first + std::min(period, reach.width + written.width_modulo(period));
  const uintptr_t last_stretch = (written.begin() + written.span()) >> reach.span_bits;
  auto next = leases.lower_bound({std::max<uintptr_t>(written.begin() >> reach.span_bits, 1) - 1, 0});
  while (next != leases.end() && next->first.stretch <= last_stretch) {
    const uintptr_t stretch = next->first.stretch;
    next = leases.lower_bound({stretch + 1, 0});
    test_columns(stretch, first, end);
    test_columns(stretch, 0, end - period);  // The columns wrap around.
  }
}

}  // namespace

Tensor lend(const Tensor& elements) {
  const DenseTensor& x = dense(elements);
  return TensorAccess::make<DenseTensor>(Shape(x.shape()), Strides(x.strides()), x.dtype(),
                                         Ref<Storage>::make<Lease>(elements), x.bytes());
}

void revoke_leases(const Tensor& written) {
  const Footprint footprint(dense(written));
  const std::scoped_lock lock(mutex_of(SharedState::kLeases));
  for (auto alike = live_leases().begin(); alike != live_leases().end();) {
    revoke_among(alike->second, alike->first, footprint);
    alike = alike->second.empty() ? live_leases().erase(alike) : std::next(alike);
  }
}

}  // namespace lamina::internal
