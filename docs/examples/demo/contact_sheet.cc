#include "contact_sheet.h"

#include <absl/strings/str_cat.h>
#include <gd.h>
#include <gdfonts.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>

namespace demo {
namespace {

constexpr int kColumns = 8;
constexpr int kSide = 112;
constexpr int kMargin = 10;

void draw(gdImage* sheet, int left, int top, const Thumbnail& thumbnail) {
  const int64_t rows = thumbnail.image.size(0);
  const int64_t columns = thumbnail.image.size(1);
  const int64_t longer = std::max(rows, columns);
  const std::vector<int> pixels = thumbnail.image.to_vector<int>();
  for (int y = 0; y * longer < kSide * rows; ++y) {
    for (int x = 0; x * longer < kSide * columns; ++x) {
      const int grey = pixels[y * longer / kSide * columns + x * longer / kSide];
      gdImageSetPixel(sheet, left + x, top + y, gdTrueColor(grey, grey, grey));
    }
  }
  int y = top + kSide + 2;
  for (std::string line : thumbnail.caption) {
    gdImageString(sheet, gdFontGetSmall(), left, y, reinterpret_cast<unsigned char*>(line.data()),
                  gdTrueColor(0, 0, 0));
    y += gdFontGetSmall()->h;
  }
}

}  // namespace

void write_contact_sheet(const std::filesystem::path& path, const std::vector<Thumbnail>& thumbnails) {
  const int count = static_cast<int>(thumbnails.size());
  const int cell_width = kSide + kMargin;
  const int cell_height = cell_width + static_cast<int>(thumbnails.at(0).caption.size()) * gdFontGetSmall()->h;
  const int width = kMargin + std::min(count, kColumns) * cell_width;
  const int height = kMargin + (count + kColumns - 1) / kColumns * cell_height;
  const std::unique_ptr<gdImage, decltype(&gdImageDestroy)> sheet(gdImageCreateTrueColor(width, height),
                                                                  gdImageDestroy);
  if (sheet == nullptr) throw std::bad_alloc();
  gdImageFilledRectangle(sheet.get(), 0, 0, width, height, gdTrueColor(255, 255, 255));
  for (int i = 0; i < count; ++i) {
    draw(sheet.get(), kMargin + i % kColumns * cell_width, kMargin + i / kColumns * cell_height, thumbnails[i]);
  }

  int size = 0;
  const std::unique_ptr<void, decltype(&gdFree)> png(gdImagePngPtr(sheet.get(), &size), gdFree);
  if (png == nullptr) throw std::bad_alloc();
  if (!std::ofstream(path, std::ios::binary).write(static_cast<const char*>(png.get()), size).flush()) {
    throw lamina::Error(absl::StatusCode::kInvalidArgument,
                        absl::StrCat(path.string(), ": cannot write the file: ", std::strerror(errno), "."));
  }
}

}  // namespace demo
