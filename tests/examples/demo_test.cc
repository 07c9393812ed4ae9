// The demo's reader, its contact sheet and the whole program, on small files written here.
#include <gd.h>
#include <zlib.h>

#include <map>
#include <memory>
#include <sstream>

#include "demo/contact_sheet.h"
#include "demo/dataset.h"
#include "examples/program_test.h"
#include "support/checks.h"

namespace lamina::test {
namespace {

constexpr const char* kImages = "train-images-idx3-ubyte";
constexpr const char* kLabels = "train-labels-idx1-ubyte";

auto read_png(const fs::path& path) {
  std::string bytes = read(path);
  return std::unique_ptr<gdImage, decltype(&gdImageDestroy)>(
      gdImageCreateFromPngPtr(static_cast<int>(bytes.size()), bytes.data()), gdImageDestroy);
}

/// Starts with a valid data set in a folder of its own.
class Demo : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    write(kImages, idx({2, 1, 2}, "\x01\x02\x03\xff"));
    write(kLabels, idx({2}, "\x02\x01"));
    write("t10k-images-idx3-ubyte", idx({1, 1, 2}, "\x05\x06"));
    write("t10k-labels-idx1-ubyte", idx({1}, "\x03"));
  }

  fs::path compress(const std::string& name) const {
    const std::string bytes = read(folder_ / name);
    fs::remove(folder_ / name);
    fs::path path = folder_ / (name + ".gz");
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, bytes.data(), bytes.size());
    gzclose(file);
    return path;
  }

  demo::Dataset load() const { return demo::read_dataset(folder_); }
};

TEST_F(Demo, ReadsPlainAndGzippedFiles) {
  compress(kImages);
  const demo::Dataset data = load();
  EXPECT_TRUE(matches(data.train.images, tensor({{{1, 2}}, {{3, 255}}}, kUInt8)));
  EXPECT_TRUE(matches(data.train.labels, tensor({2, 1})));
  EXPECT_TRUE(matches(data.test.images, tensor({{{5, 6}}}, kUInt8)));
  EXPECT_EQ(data.class_names, (std::vector<std::string>{"0", "1", "2", "3"}));
}

TEST_F(Demo, NamesAMissingFile) {
  fs::remove(folder_ / kLabels);
  EXPECT_ERROR(load(), "there is no train-labels-idx1-ubyte");
  EXPECT_ERROR(demo::read_dataset(folder_ / "absent"), "absent: cannot read the folder");
}

TEST_F(Demo, RefusesAFileCutAnywhere) {
  const auto check_every_cut = [&](const fs::path& path) {
    const std::string whole = read(path);
    for (size_t size = 0; size < whole.size(); ++size) {
      write(path.filename(), whole.substr(0, size));
      EXPECT_ERROR(load(), path.string() + ": the file is truncated") << size << " of " << whole.size() << " bytes";
    }
    write(path.filename(), whole);
  };
  check_every_cut(folder_ / kImages);
  check_every_cut(compress(kImages));
}

TEST_F(Demo, RefusesAHeaderThatDoesNotDescribeTheData) {
  const std::pair<std::string, std::string> cases[] = {
      {"\x89PNG and so on", "not an IDX file of images"},
      {idx({2}, "ab"), "not an IDX file of images"},
      {idx({UINT32_MAX, UINT32_MAX, UINT32_MAX}, "ab"), "more than the limit"},
      {idx({0, 1, 2}, ""), "holds no data"},
      {idx({2, 1, 2}, "abcde"), "longer than its header says"},
      {idx({1, 1, 2}, "ab"), "2 labels for 1 images"},
      {idx({2, 2, 1}, "abcd"), "but the test images are [1, 2]"},
  };
  for (const auto& [bytes, message] : cases) {
    write(kImages, bytes);
    EXPECT_TRUE(throws([&] { load(); }, message)) << message;
  }
}

TEST_F(Demo, DrawsEachImageEnlargedInAGrid) {
  const std::vector<demo::Thumbnail> thumbnails(9, {tensor({{10, 20}, {30, 40}}, kUInt8), {"caption"}});
  demo::write_contact_sheet(folder_ / "sheet.png", thumbnails);
  const auto sheet = read_png(folder_ / "sheet.png");
  ASSERT_NE(sheet, nullptr);
  std::map<int, int> areas;
  for (int y = 0; y < gdImageSY(sheet); ++y) {
    for (int x = 0; x < gdImageSX(sheet); ++x) ++areas[gdTrueColorGetRed(gdImageGetTrueColorPixel(sheet.get(), x, y))];
  }
  for (const int grey : {10, 20, 30, 40}) EXPECT_EQ(areas[grey], 9 * 56 * 56);
  EXPECT_GT(areas[0], 0) << "the captions are missing";
  EXPECT_EQ(gdTrueColorGetRed(gdImageGetTrueColorPixel(sheet.get(), 100, 20)), 20);
  EXPECT_ERROR(demo::write_contact_sheet(folder_ / "absent" / "sheet.png", thumbnails), "cannot write the file");
}

TEST_F(Demo, RanksAPlantedWrongLabelFirst) {
  constexpr int kCount = 300;
  write_split("train", kCount, 3, 3);
  write_split("t10k", kCount, 3, 3);
  std::string labels = read(folder_ / kLabels);
  labels[labels.size() - kCount + 123] = 2;
  write(kLabels, labels);

  const auto [status, log] = run(LAMINA_DEMO, "--top 3 --output sheet.png");
  ASSERT_EQ(status, 0) << log;
  EXPECT_NE(log.find("test accuracy: 100.0%"), std::string::npos) << log;
  std::string heading, image, norm, given, predicted;
  std::istringstream(log.substr(log.find("predicted"))) >> heading >> image >> norm >> given >> predicted;
  EXPECT_EQ(std::tie(image, given, predicted), std::make_tuple("123", "2", "0")) << log;
  EXPECT_NE(read_png(folder_ / "sheet.png"), nullptr);
}

TEST_F(Demo, TracesAMistakeToTheImageThatSharesItsWrongLabel) {
  for (const std::string name : {"train", "t10k"}) {
    write_split(name, 300, 3, 3);
    std::string labels = read(folder_ / (name + "-labels-idx1-ubyte"));
    labels[labels.size() - 300 + 123] = 2;
    write(name + "-labels-idx1-ubyte", labels);
  }
  const std::string log = run(LAMINA_DEMO, "").second;
  EXPECT_NE(log.find("Test image 123 is given as 2, but the model says 0"), std::string::npos) << log;
  EXPECT_NE(log.find("most helped by images 123 "), std::string::npos) << log;
  EXPECT_NE(read_png(folder_ / "mistake.png"), nullptr);
}

TEST_F(Demo, ExitsWithAMessageOnBadInput) {
  EXPECT_EQ(run(LAMINA_DEMO, "--top 0").first, 2);
  write(kLabels, "");
  const auto [status, log] = run(LAMINA_DEMO, "");
  EXPECT_EQ(status, 1);
  EXPECT_NE(log.find("train-labels-idx1-ubyte: the file is truncated"), std::string::npos) << log;
}

}  // namespace
}  // namespace lamina::test
