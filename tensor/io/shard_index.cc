#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/io/input_file.h>
#include <lamina/tensor/io/shard_index.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace lamina::internal::io {
namespace {

nlohmann::json parse_index(const std::string& path) {
  constexpr uint64_t kMaxIndexBytes = 100'000'000;
  InputFile file(path);
  check_header_size(file.remaining(), kMaxIndexBytes);
  // Nothing deeper is used, and it could take many times the memory of its text.
  const auto is_shallow = [](int depth, nlohmann::json::parse_event_t /*event*/, const nlohmann::json& /*value*/) {
    if (depth > 8) fail_corrupt("its JSON is nested too deeply.");
    return depth <= 2;
  };
  try {
    return nlohmann::json::parse(file.read_text(file.remaining()), is_shallow);
  } catch (const nlohmann::json::exception& error) {
    fail_corrupt("it is not valid JSON: ", excerpt(error.what()));
  }
}

std::string shard_beside(const std::filesystem::path& index, const nlohmann::json& name) {
  if (!name.is_string()) fail_corrupt("the name of its shard must be a string.");
  const std::filesystem::path shard = name.get<std::string>();
  if (shard.is_absolute() || std::ranges::count(shard, "..") > 0 || shard.native().find('\0') != std::string::npos) {
    fail_corrupt("its shard ", in_quotes(shard.native()), " is not inside the folder of the index.");
  }
  return index.parent_path() / shard.lexically_normal();
}

}  // namespace

ShardIndex read_shard_index(const std::string& path) {
  const nlohmann::json document = parse_index(path);
  if (!document.is_object() || !document.contains("weight_map") || !document["weight_map"].is_object()) {
    fail("it has no \"weight_map\", so it is not the index of a sharded checkpoint.");
  }
  ShardIndex index;
  for (const auto& entry : document["weight_map"].items()) {
    index.paths[entry.key()] = about_entry(entry.key(), [&] { return shard_beside(path, entry.value()); });
  }
  if (!document.contains("metadata") || !document["metadata"].is_object()) return index;
  for (const auto& [key, value] : document["metadata"].items()) {
    if (value.is_primitive()) index.metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return index;
}

}  // namespace lamina::internal::io
