#pragma once

#include <lamina/lamina.h>

#include <filesystem>
#include <string>
#include <vector>

namespace demo {

struct Thumbnail {
  lamina::Tensor image;  ///< uint8 [rows, columns].
  std::vector<std::string> caption;
};

/// Writes a PNG with the images in a grid, each above the lines of its caption.
void write_contact_sheet(const std::filesystem::path& path, const std::vector<Thumbnail>& thumbnails);

}  // namespace demo
