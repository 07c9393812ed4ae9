// Files as users have them: with entries that cannot be loaded, in shards, with tied weights, or of another format.
#include "support/scratch.h"

namespace lamina::test {
namespace {

class Checkpoints : public WithFolder {
 protected:
  fs::path with_text(const std::string& name, const std::string& text) const {
    std::ofstream(folder / name, std::ios::binary) << text;
    return folder / name;
  }

  fs::path sharded(
      const std::string& weight_map = R"({"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"})") const {
    save_safetensors(folder / "1.safetensors", {{"a", all_.at("a")}, {"c", all_.at("c")}});
    save_safetensors(folder / "2.safetensors", {{"b", all_.at("b")}});
    return with_text("model.safetensors.index.json",
                     R"({"metadata": {"total_size": 36}, "weight_map": )" + weight_map + "}");
  }

  Named all_ = {{"a", tensor({1.0F, 2})}, {"b", tensor({3, 4})}, {"c", tensor({5.0F, 6, 7})}};
};

TEST_F(Checkpoints, EntriesAreListedAndChosenByName) {
  save_npz(folder / "npz", all_);
  save_safetensors(path, all_);
  for (const auto& listing : {list_npz(folder / "npz"), list_safetensors(path), list_safetensors(sharded())}) {
    ASSERT_EQ(listing.size(), 3);
    EXPECT_EQ(listing.at("c").shape, Shape{3});
    EXPECT_EQ(listing.at("b").dtype, kInt64);
  }
  const LoadOptions two{.max_bytes = 28, .names = {"b", "c"}};
  const Named expected = {{"b", all_.at("b")}, {"c", all_.at("c")}};
  EXPECT_EQ(load_npz(folder / "npz", two), expected);
  EXPECT_EQ(load_safetensors(path, two), expected);
  EXPECT_EQ(load_safetensors(sharded(), two), expected);
  EXPECT_EQ(load_safetensors(path, {.names = std::vector<std::string>()}), Named());
  EXPECT_ERROR(load_npz(folder / "npz", {.names = {"d"}}), "no entry named \"d\"");
}

TEST_F(Checkpoints, ADtypeThatCannotBeLoadedSpoilsOnlyItsEntry) {
  const std::string header =
      R"({"__metadata__": {"format": "pt"}, "small": {"dtype": "F8_E4M3", "shape": [3], "data_offsets": [0, 3]},)"
      R"("x": {"dtype": "U8", "shape": [1], "data_offsets": [3, 4]}})";
  file_of(little_endian<uint64_t>(header.size()) + header + "abc\7");
  EXPECT_EQ(load_safetensors_metadata(path).at("format"), "pt");
  EXPECT_EQ(list_safetensors(path).at("small").stored_dtype, "F8_E4M3");
  EXPECT_EQ(list_safetensors(path).at("small").dtype, std::nullopt);
  EXPECT_TRUE(holds(load_safetensors(path, {.names = {"x"}}).at("x"), {1}, {7}));
  EXPECT_ERROR(load_safetensors(path), "entry \"small\": the dtype \"F8_E4M3\" is not supported");
}

TEST_F(Checkpoints, ShardsLoadAsOneFile) {
  const fs::path index = sharded();
  EXPECT_EQ(load_safetensors(index), all_);
  EXPECT_EQ(load_safetensors(index, tree_map(zeros_like, all_)), all_);
  EXPECT_EQ(load_safetensors_metadata(index).at("total_size"), "36");
  EXPECT_ERROR(load_safetensors(index, {.max_bytes = 35}), "limit");
  fs::remove(folder / "2.safetensors");
  EXPECT_ERROR(load_safetensors(index), "2.safetensors");
  EXPECT_EQ(load_safetensors(index, {.names = {"a"}}).at("a"), all_.at("a"));
}

TEST_F(Checkpoints, AnIndexMustMatchItsShardsAndStayInItsFolder) {
  EXPECT_ERROR(load_safetensors(sharded(R"({"a": "2.safetensors"})")), "it lacks \"a\"");
  EXPECT_ERROR(load_safetensors(sharded(R"({"a": "../1.safetensors"})")), "not inside the folder");
  EXPECT_ERROR(load_safetensors(sharded(R"({"a": ")" + (folder / "1.safetensors").string() + R"("})")),
               "not inside the folder");
  for (const char* name : {"1", "[]", "{}", "null"}) {
    EXPECT_ERROR(load_safetensors(sharded(std::string(R"({"a": )") + name + "}")), "must be a string") << name;
  }
  EXPECT_ERROR(load_safetensors(sharded(R"({"a": "model.safetensors.index.json"})")), "JSON text");
  EXPECT_ERROR(load_safetensors(sharded(std::string(100'000, '['))), "nested too deeply");
  EXPECT_ERROR(load_safetensors(with_text("config.json", R"({"layers": 2})")), "no \"weight_map\"");
}

TEST_F(Checkpoints, ATiedWeightIsStoredOnce) {
  const Named like = {{"embedding", zeros({2})}, {"head", zeros({2})}};
  const Named expected = {{"embedding", all_.at("a")}, {"head", all_.at("a")}};
  save_safetensors(path, {{"embedding", all_.at("a")}});
  EXPECT_ERROR(load_safetensors(path, like), "missing: \"head\"");
  const LoadOptions tied{.tied = {{"head", "embedding"}}};
  EXPECT_EQ(load_safetensors(path, like, tied), expected);
  EXPECT_EQ(load_safetensors(path, {.names = {"head"}, .tied = tied.tied}), (Named{{"head", all_.at("a")}}));
  save_safetensors(path, {{"embedding", all_.at("a")}}, {{"head", "embedding"}});
  EXPECT_EQ(load_safetensors(path, like), expected);
  save_safetensors(path, {{"embedding", ones({2})}, {"head", zeros({2})}});
  EXPECT_EQ(load_safetensors(path, tied).at("head"), zeros({2}));
}

TEST_F(Checkpoints, AFileOfAnotherFormatIsNamed) {
  save_npy(folder / "npy", ones({2}));
  save_npz(folder / "npz", all_);
  save_safetensors(path, all_);
  EXPECT_ERROR(load_safetensors(folder / "npy"), "Use load_npy");
  EXPECT_ERROR(load_safetensors(folder / "npz"), "use load_npz");
  EXPECT_ERROR(load_npy(folder / "npz"), "use load_npz");
  EXPECT_ERROR(load_npz(path), "Use load_safetensors");
  EXPECT_ERROR(list_npz(sharded()), "give it to load_safetensors");
  EXPECT_ERROR(load_safetensors(with_text("pt", "PK\3\4" + std::string(26, '\0') + "model/data.pkl")),
               "PyTorch pickle");
  EXPECT_ERROR(load_safetensors(with_text("lfs", "version https://git-lfs.github.com/spec/v1\n")), "git lfs pull");
  EXPECT_ERROR(load_safetensors(with_text("page", "<!DOCTYPE html><html>")), "web page");
}

}  // namespace
}  // namespace lamina::test
