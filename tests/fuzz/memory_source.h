#pragma once

#include <lamina/tensor/io/source.h>

#include <algorithm>
#include <cstddef>
#include <span>

namespace lamina::test {

class MemorySource final : public internal::io::Source {
 public:
  explicit MemorySource(std::span<const std::byte> bytes) : Source(bytes.size()), bytes_(bytes) {}

 private:
  size_t read_some(std::span<std::byte> out) override {
    std::ranges::copy(bytes_.last(remaining()).first(out.size()), out.begin());
    return out.size();
  }

  std::span<const std::byte> bytes_;
};

}  // namespace lamina::test
