// What all formats have in common.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "support/scratch.h"

namespace lamina::test {
namespace {

struct Format {
  std::string name;
  void (*save)(const std::string& path, const Tensor& x);
  Tensor (*load)(const std::string& path, const LoadOptions& options);
};

constexpr const char* kName = "größe/a \"b\".npy";

std::vector<Format> formats() {
  return {
      {"npy", save_npy, load_npy},
      {"npz", [](const std::string& path, const Tensor& x) { save_npz(path, {{kName, x}}); },
       [](const std::string& path, const LoadOptions& options) { return load_npz(path, options).at(kName); }},
      {"safetensors", [](const std::string& path, const Tensor& x) { save_safetensors(path, {{kName, x}}); },
       [](const std::string& path, const LoadOptions& options) { return load_safetensors(path, options).at(kName); }},
  };
}

class Formats : public WithFolder, public testing::WithParamInterface<Format> {
 protected:
  void save(const Tensor& x) const { GetParam().save(path, x); }
  Tensor load(const LoadOptions& options = {}) const { return GetParam().load(path, options); }
  absl::StatusCode load_code() const {
    return try_call([&] { return load(); }).status().code();
  }
  int64_t file_count() const { return std::distance(fs::directory_iterator(folder), {}); }
};

/// Stands in for a full disk until the end of the scope.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_P(Formats, KeepEveryDtypeAndLayout) {
  for (const DType dtype : {kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64}) {
    const Tensor x = tensor({{0, 1, 2}, {3, 0, 5}}).to(dtype);
    for (const Tensor& view : {x, transpose(x, 0, 1), select(x, 1, 2), expand(x[1], {2, 2, 3}), x[1][2],
                               narrow(x, 1, 0, 0), expand(x, {20'000, 2, 3})}) {
      save(view);
      EXPECT_TRUE(matches(load(), view));
    }
  }
  EXPECT_EQ(file_count(), 1);
}

TEST_P(Formats, RefuseEveryTruncation) {
  save(tensor({1.0, 2.0}));
  const std::string whole = contents();
  for (size_t size = 0; size < whole.size(); ++size) {
    file_of(whole.substr(0, size));
    EXPECT_EQ(load_code(), absl::StatusCode::kDataLoss) << "cut to " << size;
  }
}

TEST_P(Formats, RefuseTensorsPastTheLimit) {
  save(zeros({100}));
  EXPECT_ERROR(load({.max_bytes = 399}), "limit of 399 bytes");
  EXPECT_EQ(load({.max_bytes = 400}).numel(), 100);
}

TEST_P(Formats, LeaveTheOldFileWholeOnAFullDisk) {
  save(zeros({10'000}));
  const std::string old = contents();
  for (const size_t room : {size_t{0}, size_t{1000}, old.size() - 1}) {
    const absl::Status status = try_call([&] {
      const FileSizeLimit limit(room);
      save(ones({10'000}));
    });
    EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted) << status;
    EXPECT_TRUE(contents() == old);
    EXPECT_EQ(file_count(), 1);
  }
}

TEST_P(Formats, NameTheCallThePathAndTheCause) {
  EXPECT_ERROR(load(), "load_" + GetParam().name + ": " + path.string() + ": cannot open it: No such file");
  EXPECT_EQ(load_code(), absl::StatusCode::kNotFound);
  path /= "below";
  EXPECT_ERROR(save(tensor(1)), "save_" + GetParam().name + ": " + path.string() + ": cannot create a file");
  path = std::string("a\0b", 3);
  EXPECT_ERROR(load(), "NUL");
}

TEST_P(Formats, RefuseFoldersAndPipes) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_ERROR(load(), "not a regular file");
  EXPECT_ERROR(save(tensor(1)), "not a regular file");
  path = folder;
  EXPECT_ERROR(load(), "is a directory");
  EXPECT_ERROR(save(tensor(1)), "is a directory");
}

TEST_P(Formats, SaveThroughLinks) {
  fs::create_symlink("target", path);
  for (const double value : {1.0, 2.0}) {
    save(tensor(value));
    EXPECT_TRUE(fs::is_symlink(path));
    EXPECT_EQ(GetParam().load(folder / "target", {}).item<double>(), value);
  }
  fs::remove(folder / "target");
  fs::create_symlink(path, folder / "target");
  EXPECT_ERROR(save(tensor(1)), "symbolic links");
}

TEST_P(Formats, KeepPermissions) {
  const fs::perms usual = fs::status(file_of("")).permissions();
  fs::remove(path);
  save(tensor(1));
  EXPECT_EQ(fs::status(path).permissions(), usual);
  fs::permissions(path, fs::perms{0640});
  save(tensor(2));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0640});
}

TEST_P(Formats, RefuseToReplaceAReadOnlyFile) {
  if (geteuid() == 0) GTEST_SKIP() << "Root can write any file.";
  fs::permissions(file_of("old"), fs::perms::owner_read);
  EXPECT_ERROR(save(tensor(1)), "Permission denied");
}

TEST_P(Formats, SeeThroughGradButNotVmap) {
  const auto saving = [&](const Tensor& x) {
    save(x * 2);
    return sum(x);
  };
  grad(saving)(tensor({1.0, 2.0}));
  EXPECT_ERROR(vmap(saving)(ones({2, 2})), "vmap");
  EXPECT_ERROR(save(ones({2}).to(kMeta)), "meta device");
  EXPECT_ERROR(save(Tensor()), "undefined");
  EXPECT_TRUE(holds(load(), {2}, {2, 4}));
}

INSTANTIATE_TEST_SUITE_P(, Formats, testing::ValuesIn(formats()), [](const auto& row) { return row.param.name; });

}  // namespace
}  // namespace lamina::test
