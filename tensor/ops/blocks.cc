#include <lamina/tensor/ops/blocks.h>

#include <lamina/tensor/core/interpreter.h>
#include <algorithm>

namespace lamina::internal {

int64_t block_elements() {
  constexpr int64_t kFewest = 4096;  // With fewer, the calls would take longer than the work.
  int64_t elements = 1 << 20;
  for (const Interpreter* level = Interpreter::innermost(); level != nullptr; level = level->parent()) {
    elements /= std::max<int64_t>(level->batch_size(), 1);
  }
  return std::max(elements, kFewest);
}

}  // namespace lamina::internal
