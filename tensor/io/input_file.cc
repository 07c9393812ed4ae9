#include <fcntl.h>
#include <lamina/tensor/io/input_file.h>
#include <lamina/tensor/io/mapped_file.h>
#include <sys/stat.h>

#include <cerrno>

namespace lamina::internal::io {

void check_regular_file(mode_t mode) {
  if (S_ISDIR(mode)) fail(Cause::kFailedPrecondition, "it is a directory.");
  if (!S_ISREG(mode)) fail(Cause::kFailedPrecondition, "it is not a regular file.");
}

OpenFile open_for_reading(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (!descriptor.is_open() || ::fstat(descriptor.get(), &status) != 0) fail_system("open it", errno);
  check_regular_file(status.st_mode);
  return {std::move(descriptor), static_cast<uint64_t>(status.st_size)};
}

void InputFile::skip(uint64_t size) {
  count_as_read(size);
  pass_over(size);
}

std::optional<Source::Place> InputFile::place_of_next() {
  if (!mapping_) mapping_ = map_file(descriptor_.get(), path_);
  return Place{mapping_, size_ - remaining()};
}

void InputFile::pass_over(uint64_t size) {
  if (::lseek(descriptor_.get(), static_cast<off_t>(size), SEEK_CUR) < 0) fail_system("read it", errno);
}

size_t InputFile::read_some(std::span<std::byte> out) {
  while (true) {
    const ssize_t count = ::read(descriptor_.get(), out.data(), out.size());
    if (count >= 0) return count;
    if (errno != EINTR) fail_system("read it", errno);
  }
}

}  // namespace lamina::internal::io
