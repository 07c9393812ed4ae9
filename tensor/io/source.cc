#include <lamina/tensor/io/source.h>

#include <bit>

namespace lamina::internal::io {

static_assert(std::endian::native == std::endian::little, "lamina reads and writes files on little-endian machines.");

void Source::read(std::span<std::byte> out) {
  check_available(out.size());
  while (!out.empty()) {
    const size_t count = read_some(out);
    if (count == 0) fail_corrupt("it is truncated: it ends ", remaining_, " bytes before its stated size.");
    remaining_ -= count;
    out = out.subspan(count);
  }
}

std::optional<MappedBytes> Source::map(uint64_t size, size_t alignment) {
  check_available(size);
  const std::optional<Place> place = place_of_next();
  if (!place || place->offset % alignment != 0) return std::nullopt;
  if (place->offset + size > place->file->size()) fail_corrupt("it is truncated: it ends inside a tensor.");
  pass_over(size);
  remaining_ -= size;
  return MappedBytes{place->file, place->file->data() + place->offset};
}

std::string Source::read_text(uint64_t size) {
  check_available(size);
  std::string text(size, '\0');
  read(std::as_writable_bytes(std::span(text)));
  return text;
}

std::string Source::read_header(size_t width, uint64_t limit) {
  uint64_t size = 0;
  read(std::as_writable_bytes(std::span(&size, 1)).first(width));
  check_header_size(size, limit);
  return read_text(size);
}

void Source::check_remaining(uint64_t size) const {
  check_available(size);
  if (size != remaining_) fail_corrupt("its header describes ", size, " bytes of data, but ", remaining_, " follow.");
}

void Source::check_available(uint64_t size) const {
  if (size > remaining_)
    fail_corrupt("it is truncated: ", size, " more bytes are needed, but ", remaining_, " remain.");
}

std::string with_length(const std::string& text, size_t width) {
  const uint64_t size = text.size();
  return std::string(reinterpret_cast<const char*>(&size), width) + text;
}

void check_header_size(uint64_t size, uint64_t limit) {
  if (size > limit) fail(Cause::kResourceExhausted, "a header of ", size, " bytes is past the limit of ", limit, ".");
}

}  // namespace lamina::internal::io
