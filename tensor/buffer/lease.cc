#include <lamina/tensor/buffer/lease.h>
#include <lamina/tensor/buffer/overlap.h>
#include <lamina/tensor/core/fail.h>

#include <atomic>
#include <bit>
#include <map>
#include <mutex>

namespace lamina::internal {
namespace {

class Lease;

/// The leases that are neither revoked nor destroyed. They are found by address, since two buffers can wrap one memory.
class LeaseRegistry {
 public:
  /// A lease spans fewer than 2^`scale` bytes, which bounds how far before a write it can begin and still reach it.
  struct Place {
    int scale;
    uintptr_t begin;
    auto operator<=>(const Place&) const = default;
  };
  using Leases = std::multimap<Place, Lease*>;

  /// Never destroyed, so that it outlives static tensors.
  static LeaseRegistry& instance() {
    static auto* const registry = new LeaseRegistry;
    return *registry;
  }

  void add(Lease& lease);
  void remove(const Lease& lease);
  void revoke(const Footprint& written);

 private:
  std::mutex mutex_;
  Leases leases_;
};

class Lease final : public Storage {
 public:
  explicit Lease(const Tensor& elements)
      : Storage(0, dense(elements).bytes(), Form::kBorrowed), elements_(elements), footprint_(dense(elements)) {
    LeaseRegistry::instance().add(*this);
  }
  ~Lease() override { LeaseRegistry::instance().remove(*this); }

  void check_unchanged() const override {
    if (!revoked_) return;
    fail(Cause::kFailedPrecondition,
         "got a view of a Buffer that has been written since the view was taken. Take a new view(), or use snapshot() "
         "for a tensor that must outlast a write, such as one that a pullback saves.");
  }

 private:
  friend class LeaseRegistry;

  Tensor elements_;
  Footprint footprint_;
  LeaseRegistry::Leases::iterator entry_;
  std::atomic<bool> revoked_ = false;
};

void LeaseRegistry::add(Lease& lease) {
  const auto scale = static_cast<int>(std::bit_width(static_cast<uint64_t>(lease.footprint_.span())));
  const std::scoped_lock lock(mutex_);
  lease.entry_ = leases_.emplace(Place{scale, lease.footprint_.begin()}, &lease);
}

void LeaseRegistry::remove(const Lease& lease) {
  const std::scoped_lock lock(mutex_);
  if (!lease.revoked_) leases_.erase(lease.entry_);
}

void LeaseRegistry::revoke(const Footprint& written) {
  const std::scoped_lock lock(mutex_);
  for (auto next_scale = leases_.begin(); next_scale != leases_.end();) {
    const int scale = next_scale->first.scale;
    next_scale = leases_.lower_bound({scale + 1, 0});
    auto entry = leases_.lower_bound({scale, written.begin() - std::min(written.begin(), uintptr_t{1} << scale)});
    const auto end = leases_.lower_bound({scale, written.begin() + written.span()});
    while (entry != end) {
      Lease& lease = *entry->second;
      lease.revoked_ = lease.footprint_.overlap_with(written) != Overlap::kNone;
      entry = lease.revoked_ ? leases_.erase(entry) : std::next(entry);
    }
  }
}

}  // namespace

Tensor lend(const Tensor& elements) {
  const DenseTensor& x = dense(elements);
  return TensorAccess::make<DenseTensor>(Shape(x.shape()), Strides(x.strides()), x.dtype(),
                                         Ref<Storage>::make<Lease>(elements), x.bytes());
}

void revoke_leases(const Tensor& written) { LeaseRegistry::instance().revoke(Footprint(dense(written))); }

}  // namespace lamina::internal
