#pragma once

#include <lamina/tensor/io/atomic_file.h>
#include <lamina/tensor/io/source.h>

#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;
struct zip_file;

// libzip, with owned handles and lamina's errors.
namespace lamina::internal::io {

struct ZipCloser {
  void operator()(zip* archive) const;
  void operator()(zip_file* file) const;
};

struct ZipMember {
  std::string name;
  uint64_t index;
  uint64_t size;  ///< Once it is decompressed.
  bool is_compressed;
};

class ZipReader {
 public:
  /// Refuses an archive whose members claim more bytes than it could hold.
  explicit ZipReader(const std::string& path);

  /// All but the folders.
  const std::vector<ZipMember>& members() const { return members_; }

 private:
  friend class ZipSource;

  std::string path_;
  std::FILE* stream_;  // The archive owns it.
  std::unique_ptr<zip, ZipCloser> archive_;
  std::vector<ZipMember> members_;
  mutable Ref<Storage> mapping_;
};

class ZipSource final : public Source {
 public:
  ZipSource(const ZipReader& reader, const ZipMember& member);

  /// Verifies the checksum, once all has been read. That of a mapped member is not looked at.
  void finish();

 private:
  size_t read_some(std::span<std::byte> out) override;
  std::optional<Place> place_of_next() override;
  void pass_over(uint64_t /*size*/) override { is_mapped_ = true; }

  const ZipReader& reader_;
  const ZipMember& member_;
  std::unique_ptr<zip_file, ZipCloser> file_;
  bool is_mapped_ = false;
};

/// Writes an uncompressed archive to `path`, atomically.
class ZipWriter {
 public:
  explicit ZipWriter(const std::string& path);

  /// Adds a member made of `parts`, which are not read until `commit`.
  void add(const std::string& name, std::initializer_list<std::string_view> parts);

  void commit();

 private:
  AtomicFile file_;
  std::unique_ptr<zip, ZipCloser> archive_;
};

}  // namespace lamina::internal::io
