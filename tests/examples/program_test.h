#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace lamina::test {

namespace fs = std::filesystem;

/// The contents of an IDX file of bytes.
inline std::string idx(const std::vector<uint32_t>& sizes, const std::string& elements) {
  std::string bytes = {0, 0, 8, static_cast<char>(sizes.size())};
  for (const uint32_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  return bytes + elements;
}

inline std::string read(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

/// A test of a program that reads a data set, with an empty folder for one.
class ProgramTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "lamina-example-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
  }

  void TearDown() override { fs::remove_all(folder_); }

  void write(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
  }

  /// Square images with a band of pixels for each class. The label says which band is bright.
  void write_split(const std::string& name, uint32_t count, uint32_t side, uint32_t classes) const {
    std::string images;
    std::string labels;
    for (uint32_t i = 0; i < count; ++i) {
      for (uint32_t pixel = 0; pixel < side * side; ++pixel) {
        images += static_cast<char>((classes * pixel / (side * side) == i % classes ? 220 : 0) + i * pixel % 31);
      }
      labels += static_cast<char>(i % classes);
    }
    write(name + "-images-idx3-ubyte", idx({count, side, side}, images));
    write(name + "-labels-idx1-ubyte", idx({count}, labels));
  }

  /// Runs `program` on the folder and inside it. Gives its exit status and all that it printed.
  std::pair<int, std::string> run(const fs::path& program, const std::string& flags,
                                  const std::string& launcher = "") const {
    std::ostringstream command;
    command << "cd " << folder_ << " && " << launcher << ' ' << program << " --data . " << flags << " >log 2>&1";
    const int status = std::system(command.str().c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(folder_ / "log")};
  }

  fs::path folder_;
};

}  // namespace lamina::test
