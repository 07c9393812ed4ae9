#pragma once

#include <lamina/tensor/io/descriptor.h>
#include <lamina/tensor/io/source.h>
#include <sys/types.h>

#include <cstdint>
#include <string>

namespace lamina::internal::io {

/// Refuses a directory, pipe or device, which has no size to check a header against and cannot be replaced.
void check_regular_file(mode_t mode);

struct OpenFile {
  Descriptor descriptor;
  uint64_t size;
};

OpenFile open_for_reading(const std::string& path);

class InputFile final : public Source {
 public:
  explicit InputFile(const std::string& path) : InputFile(path, open_for_reading(path)) {}

  /// Passes over the next `size` bytes.
  void skip(uint64_t size);

 private:
  InputFile(std::string path, OpenFile file)
      : Source(file.size), path_(std::move(path)), descriptor_(std::move(file.descriptor)) {}

  size_t read_some(std::span<std::byte> out) override;
  std::optional<Place> place_of_next() override;
  void pass_over(uint64_t size) override;

  std::string path_;
  Descriptor descriptor_;
  uint64_t size_ = remaining();
  Ref<Storage> mapping_;
};

}  // namespace lamina::internal::io
