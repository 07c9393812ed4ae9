#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/io/mapped_file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <tuple>
#include <utility>

namespace lamina::internal::io {
namespace {

auto identity_of(const struct stat& file) { return std::tuple(file.st_dev, file.st_ino); }
auto last_write_of(const struct stat& file) {
  return std::tuple(file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

std::byte* mapped_bytes(int descriptor, size_t size) {
  void* first = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (first == MAP_FAILED) fail_system("map it", errno);
  return static_cast<std::byte*>(first);
}

/// It keeps the path rather than a descriptor, of which a process has too few for a data set of many files.
class MappedFile final : public Storage {
 public:
  MappedFile(int descriptor, std::string path, const struct stat& status)
      : Storage(status.st_size, mapped_bytes(descriptor, status.st_size), Form::kMapped),
        path_(std::move(path)),
        status_(status) {}
  ~MappedFile() override { ::munmap(data(), size()); }

  void check_unchanged() const override {
    struct stat now{};
    const bool is_still_there = ::stat(path_.c_str(), &now) == 0 && identity_of(now) == identity_of(status_);
    if (!is_still_there || last_write_of(now) == last_write_of(status_)) return;
    fail(Cause::kFailedPrecondition, "a tensor is mapped from ", in_quotes(path_),
         ", which has been written to since. Load it again, or load it without `map`.");
  }

 private:
  std::string path_;
  struct stat status_;
};

}  // namespace

Ref<Storage> map_file(int descriptor, const std::string& path) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail_system("map it", errno);
  std::error_code error;
  std::string absolute = std::filesystem::absolute(path, error);
  if (error) fail_system("map it", error.value());
  return Ref<Storage>::make<MappedFile>(descriptor, std::move(absolute), status);
}

}  // namespace lamina::internal::io
