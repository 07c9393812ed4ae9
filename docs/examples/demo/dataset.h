#pragma once

#include <lamina/lamina.h>

#include <filesystem>
#include <string>
#include <vector>

namespace demo {

struct Split {
  lamina::Tensor images;  ///< uint8 [count, rows, columns].
  lamina::Tensor labels;  ///< int64 [count].
};

struct Dataset {
  Split train;
  Split test;
  std::vector<std::string> class_names;
};

/// Reads a folder in MNIST's format, gzipped or not. A missing or damaged file is a `lamina::Error` that names it.
/// Classes get Fashion-MNIST's names if there are ten and the folder's name says "fashion", and numbers otherwise.
Dataset read_dataset(const std::filesystem::path& folder);

}  // namespace demo
