#pragma once

#include <lamina/tensor/io/descriptor.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace lamina::internal::io {

/// A temporary file beside `path`, which takes its place on `commit` and is otherwise removed.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);

  /// For a library that writes or replaces the temporary file itself.
  const std::filesystem::path& temporary_path() const { return temporary_; }

  void commit();

 private:
  std::filesystem::path target_;
  std::optional<struct stat> replaced_;
  std::filesystem::path temporary_;
  Descriptor descriptor_;
  bool committed_ = false;
};

}  // namespace lamina::internal::io
