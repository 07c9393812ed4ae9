#include <lamina/tensor/io/input_file.h>
#include <lamina/tensor/io/mapped_file.h>
#include <lamina/tensor/io/zip_archive.h>
#include <zip.h>

#include <cerrno>
#include <limits>

namespace lamina::internal::io {
namespace {

[[noreturn]] void fail_zip(const char* action, zip_error_t* error) {
  if (zip_error_system_type(error) == ZIP_ET_SYS && zip_error_code_system(error) != 0) {
    fail_system(action, zip_error_code_system(error));
  }
  if (zip_error_code_zip(error) == ZIP_ER_MEMORY) fail_system(action, ENOMEM);
  fail_corrupt("cannot ", action, ": ", zip_error_strerror(error), ".");
}

[[noreturn]] void fail_to_open(int zip_code) {
  zip_error_t error;
  zip_error_init_with_code(&error, zip_code);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> cleanup(&error, zip_error_fini);
  fail_zip("open it as a zip archive", &error);
}

/// The archive takes over `stream`, which is closed if this fails.
zip* open_archive(std::FILE* stream) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> cleanup(&error, zip_error_fini);
  zip_source_t* source = zip_source_filep_create(stream, 0, -1, &error);
  zip* archive = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  if (archive != nullptr) return archive;
  if (source != nullptr) {
    zip_source_free(source);
  } else {
    static_cast<void>(std::fclose(stream));
  }
  fail_zip("open it as a zip archive", &error);
}

/// Refuses a member whose stated size cannot come from its compressed bytes.
void check_member(const zip_stat_t& status) {
  constexpr uint64_t kMaxDeflateRatio = 1032;  // A run of 258 bytes takes at least two bits.
  if (status.encryption_method != ZIP_EM_NONE) fail("it is encrypted.");
  if (status.comp_method != ZIP_CM_STORE && status.comp_method != ZIP_CM_DEFLATE) {
    fail("compression method ", status.comp_method, " is not supported. NumPy stores or deflates.");
  }
  if (status.size / (status.comp_method == ZIP_CM_STORE ? 1 : kMaxDeflateRatio) > status.comp_size) {
    fail_corrupt("its ", status.comp_size, " bytes cannot hold the ", status.size, " that it claims.");
  }
}

}  // namespace

void ZipCloser::operator()(zip* archive) const { zip_discard(archive); }
void ZipCloser::operator()(zip_file* file) const { zip_fclose(file); }

ZipReader::ZipReader(const std::string& path) : path_(path) {
  OpenFile file = open_for_reading(path);
  if (file.size == 0) fail_corrupt("it is truncated: it has no bytes.");
  stream_ = ::fdopen(file.descriptor.get(), "rb");
  if (stream_ == nullptr) fail_system("open it", errno);
  file.descriptor.release();
  archive_.reset(open_archive(stream_));

  uint64_t unclaimed = file.size;
  const uint64_t count = zip_get_num_entries(archive_.get(), 0);
  for (uint64_t index = 0; index < count; ++index) {
    zip_stat_t status;
    if (zip_stat_index(archive_.get(), index, 0, &status) != 0) fail_zip("list it", zip_get_error(archive_.get()));
    const std::string name = status.name;
    if (name.ends_with('/') && status.size == 0) continue;
    about_entry(name, [&] { check_member(status); });
    if (status.comp_size > unclaimed) fail_corrupt("its entries claim more than its ", file.size, " bytes.");
    unclaimed -= status.comp_size;
    members_.push_back({name, index, status.size, status.comp_method != ZIP_CM_STORE});
  }
}

ZipSource::ZipSource(const ZipReader& reader, const ZipMember& member)
    : Source(member.size),
      reader_(reader),
      member_(member),
      file_(zip_fopen_index(reader.archive_.get(), member.index, 0)) {
  if (!file_) fail_zip("read it", zip_get_error(reader.archive_.get()));
}

void ZipSource::finish() {
  if (is_mapped_) return;
  // libzip compares checksums when a read meets the end.
  std::byte extra{};
  if (read_some({&extra, 1}) != 0) fail_corrupt("it is longer than its stated size.");
}

std::optional<Source::Place> ZipSource::place_of_next() {
  if (member_.is_compressed) return std::nullopt;
  // libzip does not say where a member starts, but its stream shows it after a read of the first byte.
  ZipSource(reader_, member_).read_text(1);
  const off_t after_first = ::ftello(reader_.stream_);
  if (after_first <= 0) fail_system("map it", errno);
  if (!reader_.mapping_) reader_.mapping_ = map_file(::fileno(reader_.stream_), reader_.path_);
  return Place{reader_.mapping_, after_first - 1 + (member_.size - remaining())};
}

size_t ZipSource::read_some(std::span<std::byte> out) {
  constexpr size_t kMostAtOnce = 1 << 30;  // Before version 1.10, libzip miscounts a read of more than 4 GiB.
  const zip_int64_t count = zip_fread(file_.get(), out.data(), std::min(out.size(), kMostAtOnce));
  if (count < 0) fail_zip("read it", zip_file_get_error(file_.get()));
  return count;
}

ZipWriter::ZipWriter(const std::string& path) : file_(path) {
  int zip_code = 0;
  archive_.reset(zip_open(file_.temporary_path().c_str(), ZIP_CREATE | ZIP_TRUNCATE, &zip_code));
  if (!archive_) fail_to_open(zip_code);
}

void ZipWriter::add(const std::string& name, std::initializer_list<std::string_view> parts) {
  // libzip would cut such names short.
  if (name.find('\0') != std::string::npos) fail("its name contains a NUL character.");
  if (name.size() > std::numeric_limits<uint16_t>::max()) fail("its name is too long for a zip archive.");

  std::vector<zip_buffer_fragment_t> fragments;
  for (const std::string_view part : parts) {
    if (!part.empty()) fragments.push_back({reinterpret_cast<uint8_t*>(const_cast<char*>(part.data())), part.size()});
  }
  zip* archive = archive_.get();
  zip_error_t* error = zip_get_error(archive);
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), /*freep=*/0);
  if (source == nullptr) fail_zip("add it", error);
  const zip_int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    if (zip_error_code_zip(error) == ZIP_ER_INVAL) fail("its name must be valid UTF-8 without control characters.");
    fail_zip("add it", error);
  }
  constexpr uint16_t kFirstDayOf1980 = 1 << 5 | 1;  // A fixed date, as NumPy's, makes equal tensors give equal files.
  if (zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, kFirstDayOf1980, 0) != 0) {
    fail_zip("add it", error);
  }
}

void ZipWriter::commit() {
  if (zip_get_num_entries(archive_.get(), 0) == 0) {
    // libzip would delete an archive without members, which is just an end record of zeros.
    file_.write("PK\5\6" + std::string(18, '\0'));
  } else if (zip* archive = archive_.release(); zip_close(archive) != 0) {
    archive_.reset(archive);
    fail_zip("write it", zip_get_error(archive));
  }
  file_.commit();
}

}  // namespace lamina::internal::io
