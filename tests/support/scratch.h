#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "support/checks.h"

// Files made byte by byte, without lamina's writers.
namespace lamina::test {

namespace fs = std::filesystem;
using Named = std::map<std::string, Tensor>;

/// A test with an empty folder of its own.
class WithFolder : public testing::Test {
 protected:
  WithFolder() {
    std::string pattern = testing::TempDir() + "lamina_io_XXXXXX";
    folder = ::mkdtemp(pattern.data());
    path = folder / "file";
  }
  ~WithFolder() override { fs::remove_all(folder); }

  /// Writes `bytes` to `path`, and gives it.
  const fs::path& file_of(const std::string& bytes) const {
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }

  std::string contents() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  fs::path folder;
  fs::path path;
};

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::string little_endian(uint64_t value) {
  return bytes_of<T>({static_cast<T>(value)});
}

inline std::string npy_with_header(const std::string& header, const std::string& data = "") {
  return std::string("\x93NUMPY\1\0", 8) + little_endian<uint16_t>(header.size()) + header + data;
}

inline std::string npy(const std::string& descr, const std::string& shape, const std::string& data = "") {
  return npy_with_header("{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + shape + ", }\n", data);
}

}  // namespace lamina::test
