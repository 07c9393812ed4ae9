#include <zlib.h>

#include <optional>

#include "support/scratch.h"

namespace lamina::test {
namespace {

using Npz = WithFolder;

struct Member {
  std::string name;
  std::string bytes;
  bool deflated = false;
  std::optional<uint32_t> claimed_size{};
};

std::string deflated(const std::string& bytes) {
  uLongf size = compressBound(bytes.size());
  std::string out(size, '\0');
  compress(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return out.substr(2, size - 6);  // Without zlib's own header and checksum.
}

std::string zip_of(const std::vector<Member>& members) {
  const auto u16 = little_endian<uint16_t>;
  const auto u32 = little_endian<uint32_t>;
  std::string body;
  std::string directory;
  for (const auto& [name, bytes, is_deflated, claimed_size] : members) {
    const std::string data = is_deflated ? deflated(bytes) : bytes;
    const uLong checksum = crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    const std::string fields = u16(20) + u16(0) + u16(is_deflated ? 8 : 0) + u32(0) + u32(checksum) + u32(data.size()) +
                               u32(claimed_size.value_or(bytes.size())) + u16(name.size()) + u16(0);
    directory.append("PK\1\2").append(u16(20)).append(fields).append(10, '\0').append(u32(body.size())).append(name);
    body.append("PK\3\4").append(fields).append(name).append(data);
  }
  return body + directory + "PK\5\6" + u32(0) + u16(members.size()) + u16(members.size()) + u32(directory.size()) +
         u32(body.size()) + u16(0);
}

std::string letters() { return npy("|u1", "(3,)", "abc"); }

TEST_F(Npz, ReadsDeflatedMembersAndSkipsFolders) {
  const Named loaded = load_npz(file_of(zip_of({{"d/", ""}, {"d/a.npy", letters(), true}, {"b", letters()}})));
  EXPECT_EQ(loaded.size(), 2);
  EXPECT_TRUE(holds(loaded.at("d/a"), {3}, {'a', 'b', 'c'}));
  EXPECT_TRUE(holds(loaded.at("b"), {3}, {'a', 'b', 'c'}));
}

TEST_F(Npz, NoticesAChangedElement) {
  std::string bytes = zip_of({{"w.npy", letters()}});
  bytes[bytes.find("abc")] = 'x';
  EXPECT_ERROR(load_npz(file_of(bytes)), "entry \"w\": cannot read it: CRC error");
}

TEST_F(Npz, RefusesInconsistentArchives) {
  const auto load = [&](const std::vector<Member>& members) { return load_npz(file_of(zip_of(members))); };
  const uint32_t size = letters().size();
  EXPECT_ERROR(load({{"a.npy", letters()}, {"a.npy", letters()}}), "two entries are named \"a\"");
  EXPECT_ERROR(load({{"a.npy", letters()}, {"a", letters()}}), "two entries are named \"a\"");
  EXPECT_ERROR(load({{"notes.txt", "not an array"}}), "entry \"notes.txt\": it is not an array");
  EXPECT_ERROR(load({{"a.npy", letters(), true, 1'000'000'000}}), "cannot hold the 1000000000 that it claims");
  EXPECT_ERROR(load({{"a.npy", letters() + "d", true, size}}), "entry \"a\"");
  EXPECT_ERROR(load({{"a.npy", letters().substr(0, size - 1), true, size}}), "entry \"a\"");
  EXPECT_ERROR(load_npz(file_of("Some text that is no archive.")), "Not a zip archive");
}

TEST_F(Npz, RefusesABombBeforeAllocating) {
  const std::string zeros = npy("|i1", "(1000000,)", std::string(1'000'000, '\0'));
  file_of(zip_of({{"a.npy", zeros, true}, {"b.npy", zeros, true}}));
  EXPECT_EQ(peak_bytes_of([&] { EXPECT_ERROR(load_npz(path, {.max_bytes = 7'999'999}), "limit of 7999999"); }), 0);
  EXPECT_EQ(load_npz(path, {.max_bytes = 8'000'000}).size(), 2);
}

TEST_F(Npz, SavesAnArchiveWithoutArrays) {
  save_npz(path, Named());
  EXPECT_EQ(contents(), zip_of({}));
}

TEST_F(Npz, RefusesNamesThatZipCannotHold) {
  EXPECT_ERROR(save_npz(path, {{std::string("a\0b", 3), tensor(1)}}), "NUL");
  EXPECT_ERROR(save_npz(path, {{"\xff", tensor(1)}}), "valid UTF-8");
  EXPECT_ERROR(save_npz(path, {{std::string(70'000, 'a'), tensor(1)}}), "too long");
  EXPECT_TRUE(fs::is_empty(folder));
}

}  // namespace
}  // namespace lamina::test
