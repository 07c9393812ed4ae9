#include <zip.h>

#include "support/scratch.h"

namespace lamina::test {
namespace {

using LargeArchive = WithFolder;

TEST_F(LargeArchive, ADeflatedMemberOver4GiBLoads) {
  constexpr int64_t kPieces = 4100;
  std::string piece(1 << 20, '\0');
  piece.back() = 7;
  std::string header = npy("|u1", "(" + std::to_string(kPieces * piece.size()) + ",)");
  const auto fragment_of = [](std::string& text) {
    return zip_buffer_fragment_t{reinterpret_cast<uint8_t*>(text.data()), text.size()};
  };
  std::vector fragments(1 + kPieces, fragment_of(piece));
  fragments[0] = fragment_of(header);
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  ASSERT_EQ(
      zip_file_add(archive, "x.npy", zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0), 0), 0);
  zip_set_file_compression(archive, 0, ZIP_CM_DEFLATE, 1);
  ASSERT_EQ(zip_close(archive), 0);

  const Tensor rows = reshape(load_npz(path).at("x"), {kPieces, -1});
  EXPECT_TRUE(holds(rows[{Slice(), -1}], {kPieces}, Numbers(kPieces, 7)));
}

}  // namespace
}  // namespace lamina::test
