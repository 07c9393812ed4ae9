#include "support/scratch.h"

namespace lamina::test {
namespace {

using Safetensors = WithFolder;

std::string safetensors(const std::string& header, const std::string& data = "") {
  return little_endian<uint64_t>(header.size()) + header + data;
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets) {
  return '"' + name + R"(":{"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

TEST_F(Safetensors, SavesWideElementsFirstSoThatAllAreAligned) {
  save_safetensors(path, {{"a", tensor({7}).to(kUInt8)}, {"b", tensor(2.0)}}, {{"k", "v"}});
  std::string header = R"({"__metadata__":{"k":"v"},"a":{"data_offsets":[8,9],"dtype":"U8","shape":[1]},)"
                       R"("b":{"data_offsets":[0,8],"dtype":"F64","shape":[]}})";
  while (header.size() % 8 != 0) header += ' ';
  EXPECT_EQ(contents(), safetensors(header, bytes_of<double>({2.0}) + "\7"));
  EXPECT_EQ(load_safetensors_metadata(path), (std::map<std::string, std::string>{{"k", "v"}}));
}

TEST_F(Safetensors, ReadsEntriesInAnyOrder) {
  const std::string header = "{" + entry("a", "[1]", "[2,3]") + R"(,"__metadata__":null,)" +
                             entry("b", "[2]", "[0,2]") + "," + entry("c", "[0]", "[2,2]") + "}  ";
  const Named loaded = load_safetensors(file_of(safetensors(header, "\1\2\3")));
  EXPECT_TRUE(holds(loaded.at("a"), {1}, {3}));
  EXPECT_TRUE(holds(loaded.at("b"), {2}, {1, 2}));
  EXPECT_TRUE(holds(loaded.at("c"), {0}, {}));
}

TEST_F(Safetensors, RefusesInconsistentHeaders) {
  const std::string first = "{" + entry("a", "[2]", "[0,2]");
  std::string long_list = "[1";
  for (int i = 0; i < 100'000; ++i) long_list += ",1";
  const std::map<std::string, std::string> causes = {
      {first + "," + entry("a", "[2]", "[2,4]") + "}", "two entries are named \"a\""},
      {first + "," + entry("b", "[3]", "[1,4]") + "}", "entry \"b\" overlaps another"},
      {first + "," + entry("b", "[1]", "[3,4]") + "}", "entry \"b\" follows a gap"},
      {first + "," + entry("b", "[3]", "[2,4]") + "}", "entry \"b\": shape [3] of U8 takes 3 bytes"},
      {first + "," + entry("b", "[2]", "[4,2]") + "}", "its offsets are 4 and 2"},
      {first + "}", "describes 2 bytes of data, but 4 follow"},
      {first + std::string("}\0x", 3), "NUL"},
      {first, "not valid JSON"},
      {"{" + entry("\xff", "[4]", "[0,4]") + "}", "UTF-8"},
      {"{" + entry("a", "[-4]", "[0,4]") + "}", "\"shape\" must be a list of integers"},
      {"{" + entry("a", "[4.0]", "[0,4]") + "}", "\"shape\" must be a list of integers"},
      {"{" + entry("a", "[4]", "[4]") + "}", "a start and an end"},
      {"{" + entry("a", "[4294967296,4294967296]", "[0,0]") + "}", "too large"},
      {"{" + entry("a", "[1000000000000]", "[0,1000000000000]") + "}", "truncated"},
      {"{" + entry("a", long_list + "]", "[0,1]") + "}", "limit of 100000 values"},
      {R"({"a":{"shape":)" + std::string(1'000'000, '['), "nested too deeply"},
      {R"({"a":{"dtype":"F8_E4M3","shape":[4],"data_offsets":[0,4]}})", "dtype \"F8_E4M3\" is not supported"},
      {R"({"a":{"dtype":"U8","dtype":"I8"}})", "repeats the key \"dtype\""},
      {R"({"a":{}})", "entry \"a\": it lacks \"dtype\""},
      {R"({"a":1})", "entry \"a\": it must be a JSON object"},
      {R"({"__metadata__":{"epoch":1}})", "\"epoch\" must be a string"},
      {"[]", "not a JSON object"},
  };
  for (const auto& row : causes) EXPECT_ERROR(load_safetensors(file_of(safetensors(row.first, "1234"))), row.second);
  EXPECT_ERROR(load_safetensors(file_of(little_endian<uint64_t>(100'000'001))), "past the limit of 100000000");
}

TEST_F(Safetensors, RefusesToSaveWhatTheFormatCannotHold) {
  EXPECT_ERROR(save_safetensors(path, {{"__metadata__", tensor(1)}}), "reserves the name");
  EXPECT_ERROR(save_safetensors(path, {{"\xff", tensor(1)}}), "not valid UTF-8");
  EXPECT_ERROR(save_safetensors(path, Named(), {{"key", "\xff"}}), "not valid UTF-8");
  EXPECT_TRUE(fs::is_empty(folder));
}

}  // namespace
}  // namespace lamina::test
