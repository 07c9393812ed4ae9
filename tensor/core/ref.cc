#include <lamina/tensor/core/ref.h>

namespace lamina::internal {

// Out of line, since every destructor of a handle calls it. A sole owner skips the locked instruction.
void Counted::release() const noexcept {
  if (unique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

}  // namespace lamina::internal
