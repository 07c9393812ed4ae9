#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

namespace fs = std::filesystem;
using Named = std::map<std::string, Tensor>;

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
  LAMINA_FIELDS(weight, bias);
};

struct Net {
  std::array<Layer, 2> layers;
  int width = 3;
  LAMINA_FIELDS(layers, width);
};

/// One tensor in and out of a format.
struct Format {
  void (*save)(const std::string& path, const Tensor& x);
  Tensor (*load)(const std::string& path, const LoadOptions& options);
};

const std::array<Format, 3> kFormats = {{
    {save_npy, load_npy},
    {[](const std::string& path, const Tensor& x) { save_npz(path, {{"a/é.0", x}}); },
     [](const std::string& path, const LoadOptions& options) { return load_npz(path, options).at("a/é.0"); }},
    {[](const std::string& path, const Tensor& x) { save_safetensors(path, {{"\"é\"\n", x}}); },
     [](const std::string& path, const LoadOptions& options) { return load_safetensors(path, options).at("\"é\"\n"); }},
}};

class Files : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "lamina-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    path_ = folder_ / "tensors";
  }
  void TearDown() override { fs::remove_all(folder_); }

  std::string contents() const {
    return (std::ostringstream() << std::ifstream(path_, std::ios::binary).rdbuf()).str();
  }
  void write(const std::string& bytes) const { std::ofstream(path_, std::ios::binary) << bytes; }

  static std::string with_length(const std::string& header, size_t width) {
    const uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), width) + header;
  }

  fs::path folder_;
  fs::path path_;
};

TEST_F(Files, KeepEveryDtypeShapeAndLayout) {
  Sampler sampler("files");
  for (const Format& format : kFormats) {
    for (const DType dtype : {kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64}) {
      for (const Shape& shape : {Shape{}, Shape{5}, Shape{2, 0}, Shape{2, 3, 4}}) {
        const Tensor x = sampler.scatter(sampler.uniform(shape, dtype, 0, 2));
        format.save(path_, x);
        const Tensor loaded = format.load(path_, {});
        EXPECT_TRUE(loaded == x && loaded.dtype() == dtype) << loaded << x;
      }
    }
  }
}

TEST_F(Files, HoldTreesUnderDottedNames) {
  const Net net{{Layer{randn({3, 2}), randn({3})}, Layer{randn({1, 3}), std::nullopt}}};
  save_safetensors(path_, net, {{"format", "pt"}});
  Named entries = load_safetensors(path_);
  EXPECT_EQ(entries.size(), 3);
  EXPECT_EQ(entries.at("layers.0.bias"), net.layers[0].bias.value());
  EXPECT_EQ(load_safetensors_metadata(path_).at("format"), "pt");
  const Net wide = tree_map([](const Tensor& x) { return zeros(x.shape(), kFloat64); }, net);
  EXPECT_TRUE(matches(load_safetensors(path_, wide).layers[1].weight, net.layers[1].weight.to(kFloat64)));

  EXPECT_ERROR(load_safetensors<Net>(path_), "extra: \"layers.0.bias\"");
  entries["layers.1.weight"] = ones({3, 1});
  save_npz(path_, entries);
  EXPECT_ERROR(load_npz(path_, net), "entry \"layers.1.weight\": it has shape [3, 1], but the tree needs [1, 3]");
  entries.erase("layers.0.weight");
  EXPECT_ERROR(from_state_dict(entries, net), "missing: \"layers.0.weight\"");
}

TEST_F(Files, AFullDiskLeavesTheOldFileWhole) {
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &original), 0);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const Format& format : kFormats) {
    format.save(path_, ones({3}));
    const std::string before = contents();
    const rlimit small{4096, original.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const absl::Status status = try_call(format.save, path_, ones({10'000}));
    setrlimit(RLIMIT_FSIZE, &original);
    EXPECT_FALSE(status.ok());
    EXPECT_EQ(contents(), before);
    EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
  }
  std::signal(SIGXFSZ, handler);
}

TEST_F(Files, SavingKeepsLinksAndPermissions) {
  for (const Format& format : kFormats) {
    write("old");
    fs::permissions(path_, fs::perms::owner_all);
    fs::remove(folder_ / "link");
    fs::create_symlink("tensors", folder_ / "link");
    format.save(folder_ / "link", ones({2}));
    EXPECT_TRUE(holds(format.load(path_, {}), {2}, {1, 1}));
    EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_all);
  }
}

TEST_F(Files, EveryTruncationIsRefused) {
  for (const Format& format : kFormats) {
    format.save(path_, ones({2, 3}));
    const std::string whole = contents();
    for (size_t size = 0; size < whole.size(); ++size) {
      write(whole.substr(0, size));
      EXPECT_ERROR(format.load(path_, {}), path_.string()) << size;
    }
  }
}

TEST_F(Files, ACorruptedArchiveIsRefused) {
  save_npz(path_, {{"x", full({8}, 'A', kUInt8)}});
  std::string bytes = contents();
  bytes[bytes.find("AAAAAAAA")] = 'B';
  write(bytes);
  EXPECT_ERROR(load_npz(path_), "CRC");
}

TEST_F(Files, SizesAreCheckedBeforeAnythingIsAllocated) {
  const std::string magic("\x93NUMPY\1\0", 8);
  const size_t peak = peak_bytes_of([&] {
    write(magic + with_length("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000,), }", 2));
    EXPECT_ERROR(load_npy(path_), "truncated");
    write(with_length(R"({"x": {"dtype": "F32", "shape": [1000000000], "data_offsets": [0, 4]}})", 8) + "1234");
    EXPECT_ERROR(load_safetensors(path_), "entry \"x\"");
    write(std::string(8, '\x7f') + "{}");
    EXPECT_ERROR(load_safetensors(path_), "past the limit");
  });
  EXPECT_EQ(peak, 0);
  for (const Format& format : kFormats) {
    format.save(path_, ones({100}));
    EXPECT_ERROR(format.load(path_, {.max_bytes = 399}), "max_bytes");
  }
}

TEST_F(Files, WhatIsNoFileOrNoValueIsAnError) {
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  for (const Format& format : kFormats) {
    EXPECT_EQ(try_call(format.load, path_, LoadOptions()).status().code(), absl::StatusCode::kNotFound);
    EXPECT_ERROR(format.load(folder_, {}), "directory");
    EXPECT_ERROR(format.load(folder_ / "pipe", {}), "not a regular file");
    EXPECT_ERROR(format.save(folder_ / "absent" / "x", ones({1})), "absent");
    EXPECT_ERROR(format.save(path_, meta_tensor({1})), "meta");
    EXPECT_ERROR(vmap([&](const Tensor& x) { format.save(path_, x); })(ones({2})), "vmap");
    EXPECT_FALSE(fs::exists(path_));
  }
}

}  // namespace
}  // namespace lamina::test
