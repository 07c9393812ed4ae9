#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <lamina/tensor/io/atomic_file.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/io/input_file.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <tuple>

namespace lamina::internal::io {
namespace {

namespace fs = std::filesystem;

/// Where the links at `path` end, even if nothing is there yet. Renaming onto a link would replace the link.
fs::path follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links <= kMaxLinks; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
  fail_system("open it", ELOOP);
}

/// The status of the file to be replaced, if there is one.
std::optional<struct stat> replaceable_status(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_system("open it", errno);
  }
  check_regular_file(status.st_mode);
  // A rename would ignore that the file is read-only.
  if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail_system("write it", errno);
  return status;
}

std::string temporary_name() {
  std::random_device random;
  return absl::StrCat(".lamina-", absl::Hex(random()), absl::Hex(random()), ".tmp");
}

void copy_permissions(const struct stat& from, const Descriptor& to) {
  // Only root can give a file away, and some file systems have no permissions, so each step may be refused.
  std::ignore = ::fchown(to.get(), -1, from.st_gid);
  std::ignore = ::fchmod(to.get(), from.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
  std::ignore = ::fchown(to.get(), from.st_uid, -1);
}

/// Makes a rename survive a power cut. The new file is in place by now, so a failure here is not the save's.
void sync_folder_of(const fs::path& path) {
  const Descriptor folder(::open((path.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open()) ::fsync(folder.get());
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path)
    : target_(follow_links(path)),
      replaced_(replaceable_status(path)),
      temporary_(target_.parent_path() / temporary_name()),
      // The old file may be private, so its successor is too until it is given the same permissions.
      descriptor_(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaced_ ? 0600 : 0666)) {
  if (!descriptor_.is_open()) fail_system("create a file in its folder", errno);
}

AtomicFile::~AtomicFile() {
  if (!committed_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EINTR) {
      fail_system("write it", errno);
    }
  }
}

void AtomicFile::commit() {
  // It is opened anew, in case a library has replaced it.
  const Descriptor written(::open(temporary_.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW));
  if (!written.is_open()) fail_system("write it", errno);
  if (replaced_) copy_permissions(*replaced_, written);
  if (::fsync(written.get()) != 0) fail_system("write it", errno);
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_system("replace it", errno);
  committed_ = true;
  sync_folder_of(target_);
}

}  // namespace lamina::internal::io
