#include "dataset.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <memory>

namespace demo {
namespace {

namespace fs = std::filesystem;
using lamina::Tensor;

constexpr int64_t kMaxBytes = int64_t{1} << 30;

template <class... Parts>
[[noreturn]] void refuse(const fs::path& path, const Parts&... parts) {
  throw lamina::Error(absl::StatusCode::kInvalidArgument, absl::StrCat(path.string(), ": ", parts...));
}

/// The file whose name ends in one of `endings`, which allows for prefixes like EMNIST's and for "images.idx3".
fs::path find_file(const fs::path& folder, const std::vector<std::string>& endings) {
  std::error_code error;
  std::map<std::string, fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = absl::AsciiStrToLower(entry.path().filename().string());
    const std::string stem = absl::StrReplaceAll(absl::StripSuffix(name, ".gz"), {{".", "-"}, {"_", "-"}});
    const bool matches =
        std::ranges::any_of(endings, [&](const std::string& ending) { return stem.ends_with(ending); });
    if (!matches || name.starts_with('.') || !entry.is_regular_file()) continue;
    if (!found.contains(stem) || name.ends_with(".gz")) found[stem] = entry.path();
  }
  if (error) refuse(folder, "cannot read the folder: ", error.message(), ".");
  if (found.empty()) refuse(folder, "there is no ", endings[0], " or ", endings[0], ".gz.");
  if (found.size() > 1) {
    refuse(folder, "both ", found.begin()->second.filename().string(), " and ",
           found.rbegin()->second.filename().string(), " could be meant. Keep one data set in a folder.");
  }
  return found.begin()->second;
}

/// Reads a file through zlib, which passes one that is not gzipped through unchanged.
class Reader {
 public:
  explicit Reader(fs::path path) : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    if (file_ == nullptr) refuse(path_, "cannot open the file: ", std::strerror(errno), ".");
  }

  /// Memory grows as the data arrives, since the header that gave `count` may be wrong.
  std::vector<uint8_t> read(int64_t count, const char* what) {
    constexpr int64_t kChunk = 1 << 20;
    std::vector<uint8_t> bytes;
    for (int64_t done = 0; done < count; done += kChunk) {
      bytes.resize(std::min(count, done + kChunk));
      const int64_t got = done + read_some(&bytes[done], std::ssize(bytes) - done);
      if (got < std::ssize(bytes)) {
        refuse(path_, "the file is truncated: it has ", got, " of the ", count, " bytes of its ", what, ".");
      }
    }
    return bytes;
  }

  /// Reading to the end also makes zlib verify its checksum.
  void expect_end() {
    uint8_t extra = 0;
    if (read_some(&extra, 1) > 0) refuse(path_, "the file is longer than its header says.");
    if (gzclose(file_.release()) != Z_OK) refuse(path_, "the file is truncated: its gzip checksum is missing.");
  }

 private:
  int64_t read_some(uint8_t* to, int64_t count) {
    const int got = gzread(file_.get(), to, count);
    if (got >= 0) return got;
    int code = Z_OK;
    refuse(path_, "the file is damaged", absl::StripPrefix(gzerror(file_.get(), &code), path_.string()), ".");
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

/// An IDX file holds the bytes 0, 0, a type code and a rank, then big-endian 32-bit sizes, then the elements.
Tensor read_idx(const fs::path& path, uint8_t rank) {
  constexpr uint8_t kUnsignedBytes = 8;
  Reader reader(path);
  if (reader.read(4, "header") != std::vector<uint8_t>{0, 0, kUnsignedBytes, rank}) {
    refuse(path, "this is not an IDX file of ", rank == 1 ? "labels" : "images", " stored as bytes.");
  }
  lamina::Shape shape;
  int64_t count = 1;
  for (int dim = 0; dim < rank; ++dim) {
    int64_t size = 0;
    for (const uint8_t byte : reader.read(4, "sizes")) size = size << 8 | byte;
    if (size == 0) refuse(path, "the file holds no data.");
    count *= size;
    if (count > kMaxBytes) refuse(path, "the header asks for more than the limit of 1 GiB.");
    shape.push_back(size);
  }
  const std::vector<uint8_t> elements = reader.read(count, "data");
  reader.expect_end();
  return lamina::tensor(elements, shape);
}

Split read_split(const fs::path& folder, const std::vector<std::string>& names) {
  const auto find = [&](const char* kind) {
    std::vector<std::string> endings = names;
    for (std::string& ending : endings) ending += kind;
    return find_file(folder, endings);
  };
  const fs::path images = find("-images-idx3-ubyte");
  const fs::path labels = find("-labels-idx1-ubyte");
  Split split{read_idx(images, 3), read_idx(labels, 1).to(lamina::kInt64)};
  if (split.images.size(0) != split.labels.size(0)) {
    refuse(labels, "there are ", split.labels.size(0), " labels for ", split.images.size(0), " images.");
  }
  return split;
}

std::vector<std::string> name_classes(const fs::path& folder, int64_t count) {
  const std::string name = absl::AsciiStrToLower(fs::canonical(folder).filename().string());
  if (count == 10 && absl::StrContains(name, "fashion")) {
    return {"T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"};
  }
  std::vector<std::string> names(count);
  for (int64_t i = 0; i < count; ++i) names[i] = std::to_string(i);
  return names;
}

}  // namespace

Dataset read_dataset(const fs::path& folder) {
  const Split train = read_split(folder, {"train"});
  const Split test = read_split(folder, {"t10k", "test"});
  if (train.images[0].shape() != test.images[0].shape()) {
    refuse(folder, "the training images are ", to_string(train.images[0].shape()), ", but the test images are ",
           to_string(test.images[0].shape()), ".");
  }
  return {train, test, name_classes(folder, maximum(amax(train.labels), amax(test.labels)).item<int64_t>() + 1)};
}

}  // namespace demo
