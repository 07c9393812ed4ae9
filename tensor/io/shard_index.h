#pragma once

#include <lamina/tensor/io/types.h>

namespace lamina::internal::io {

/// The JSON file, such as model.safetensors.index.json, that ties a checkpoint's shards together.
struct ShardIndex {
  std::map<std::string, std::string> paths;  ///< For each entry, that of its shard.
  Metadata metadata;
};

/// Refuses a shard that lies outside the index's folder.
ShardIndex read_shard_index(const std::string& path);

}  // namespace lamina::internal::io
