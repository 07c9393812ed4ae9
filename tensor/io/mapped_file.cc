#include <fcntl.h>
#include <lamina/tensor/io/descriptor.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/io/mapped_file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <utility>

namespace lamina::internal::io {
namespace {

/// What a write to a file changes.
struct FileStamp {
  explicit FileStamp(const Descriptor& file) {
    struct stat status{};
    if (::fstat(file.get(), &status) != 0) fail_system("map it", errno);
    size = status.st_size;
    seconds = status.st_mtim.tv_sec;
    nanoseconds = status.st_mtim.tv_nsec;
  }
  bool operator==(const FileStamp&) const = default;

  int64_t size, seconds, nanoseconds;
};

std::byte* mapped_bytes(const Descriptor& file, size_t size) {
  void* first = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (first == MAP_FAILED) fail_system("map it", errno);
  return static_cast<std::byte*>(first);
}

class MappedFile final : public Storage {
 public:
  MappedFile(Descriptor file, const FileStamp& stamp)
      : Storage(stamp.size, mapped_bytes(file, stamp.size), Form::kMapped), file_(std::move(file)), stamp_(stamp) {}
  ~MappedFile() override { ::munmap(data(), size()); }

  void check_unchanged() const override {
    if (FileStamp(file_) == stamp_) return;
    fail(Cause::kFailedPrecondition,
         "a tensor is mapped from a file that has been written to since. Load it again, or load it without `map`.");
  }

 private:
  Descriptor file_;
  FileStamp stamp_;
};

}  // namespace

Ref<Storage> map_file(int descriptor) {
  Descriptor own(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!own.is_open()) fail_system("map it", errno);
  const FileStamp stamp(own);
  return Ref<Storage>::make<MappedFile>(std::move(own), stamp);
}

}  // namespace lamina::internal::io
