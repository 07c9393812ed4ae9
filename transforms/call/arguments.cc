#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/call/arguments.h>

namespace lamina::internal {

void fail_moved_argument() {
  const Call call("chunk_size");
  fail("a temporary argument that cannot be copied would be gone after the first chunk. Pass a variable instead.");
}

}  // namespace lamina::internal
