#pragma once

#include <lamina/tensor/core/storage.h>
#include <lamina/tensor/io/errors.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace lamina::internal::io {

/// Some bytes of a mapped file.
struct MappedBytes {
  Ref<Storage> file;
  std::byte* first;
};

/// A known number of bytes, read from first to last: a file, or an entry of an archive.
class Source {
 public:
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  uint64_t remaining() const { return remaining_; }

  /// Fills `out`, or refuses the source as truncated.
  void read(std::span<std::byte> out);

  /// Passes over the next `size` bytes and gives them in a mapping, if they lie in a file as they are and are aligned.
  std::optional<MappedBytes> map(uint64_t size, size_t alignment);

  /// The next `size` bytes, which are not allocated unless the source has them.
  std::string read_text(uint64_t size);

  /// Reads a length of `width` little-endian bytes and then that much text, unless it is longer than `limit`.
  std::string read_header(size_t width, uint64_t limit);

  /// Refuses the source unless exactly the `size` bytes that its header describes remain.
  void check_remaining(uint64_t size) const;

 protected:
  struct Place {
    Ref<Storage> file;
    uint64_t offset;
  };

  explicit Source(uint64_t size) : remaining_(size) {}

  void count_as_read(uint64_t size) {
    check_available(size);
    remaining_ -= size;
  }

 private:
  /// Fills the start of `out`, and gives the number of bytes, which is 0 only at the end.
  virtual size_t read_some(std::span<std::byte> out) = 0;

  /// Where the next byte lies in a mapping of the file, if it does.
  virtual std::optional<Place> place_of_next() { return std::nullopt; }
  /// Moves on by `size` bytes that have been mapped.
  virtual void pass_over(uint64_t /*size*/) {}

  void check_available(uint64_t size) const;

  uint64_t remaining_;
};

/// `text` after its length, as `read_header` reads it.
std::string with_length(const std::string& text, size_t width);

void check_header_size(uint64_t size, uint64_t limit);

}  // namespace lamina::internal::io
