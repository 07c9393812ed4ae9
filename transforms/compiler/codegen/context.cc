#include <lamina/tensor/backend/parallel.h>
#include <lamina/transforms/compiler/codegen/context.h>

#include <algorithm>

namespace lamina::internal::codegen {

Arena::Block Arena::reserve(int64_t bytes) {
  constexpr int64_t kCacheLine = 64;
  bytes = backend::ceil_div(bytes, kCacheLine) * kCacheLine;
  int64_t start = 0;
  for (const auto& [taken, end] : ends_) {
    if (taken - start >= bytes) break;
    start = end;
  }
  peak_bytes_ = std::max(peak_bytes_, start + bytes);
  const auto entry = ends_.emplace(start, start + bytes).first;
  return {&entry->first, [this, entry](const int64_t* /*start*/) { ends_.erase(entry); }};
}

}  // namespace lamina::internal::codegen
