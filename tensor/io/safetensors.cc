#include <lamina/tensor/io/atomic_file.h>
#include <lamina/tensor/io/files.h>
#include <lamina/tensor/io/formats.h>
#include <lamina/tensor/io/input_file.h>
#include <lamina/tensor/io/safetensors_header.h>
#include <lamina/tensor/io/saved_values.h>
#include <lamina/tensor/io/selection.h>
#include <lamina/tensor/io/shard_index.h>
#include <deque>

namespace lamina {

using namespace internal::io;
using internal::Metadata;
using internal::NamedTensors;

namespace {

bool is_index(const std::string& path) {
  const std::optional<Format> format = format_of(path);
  return format ? *format == Format::kJson : path.ends_with(".json");
}

/// A file whose header has been read.
struct Shard {
  explicit Shard(const std::string& path) : path(path), file(path), header(read_safetensors_header(file)) {}

  std::string path;
  InputFile file;
  SafetensorsHeader header;
};

/// One file, or the shards of an index, of which only those that are needed are opened.
class Checkpoint {
 public:
  explicit Checkpoint(const std::string& path) : is_sharded_(is_index(path)) {
    if (is_sharded_) {
      index_ = read_shard_index(path);
      return;
    }
    const Shard& only = shards_.emplace_back(path);
    index_.metadata = only.header.metadata;
    for (const SafetensorsEntry& entry : only.header.entries) index_.paths[entry.name] = path;
  }

  const Metadata& metadata() const { return index_.metadata; }

  internal::Listing list() {
    open_shards([](const std::string& /*name*/) { return true; });
    internal::Listing listing;
    for_each_entry(
        [&](Shard& /*shard*/, const SafetensorsEntry& entry) { listing[entry.name] = entry.stored.as_entry(); });
    return listing;
  }

  NamedTensors read(const LoadOptions& options) {
    const EntrySelection selection(options, [&](const std::string& name) { return index_.paths.contains(name); });
    open_shards([&](const std::string& name) { return selection.must_read(name); });
    MemoryBudget budget(options);
    for_each_entry([&](Shard& /*shard*/, const SafetensorsEntry& entry) {
      if (selection.must_read(entry.name)) budget.reserve(entry.stored);
    });
    NamedTensors tensors;
    for_each_entry([&](Shard& shard, const SafetensorsEntry& entry) {
      if (!selection.must_read(entry.name)) return;
      const SafetensorsEntry& last = shard.header.entries.back();
      const uint64_t position = last.offset + last.bytes - shard.file.remaining();
      shard.file.skip(entry.offset - position);
      tensors[entry.name] = read_tensor(shard.file, entry.stored, options);
    });
    return selection.named_as_asked(std::move(tensors));
  }

 private:
  void open_shards(absl::FunctionRef<bool(const std::string&)> is_needed) {
    if (!is_sharded_) return;
    std::map<std::string, std::set<std::string>> needed;
    for (const auto& [name, path] : index_.paths) {
      if (is_needed(name)) needed[path].insert(name);
    }
    for (auto& [path, names] : needed) open_shard(path, std::move(names));
  }

  void open_shard(const std::string& path, std::set<std::string> unseen) {
    reading_call("", path, Format::kSafetensors, [&] {
      for (const SafetensorsEntry& entry : shards_.emplace_back(path).header.entries) {
        unseen.erase(entry.name);
        index_.paths.emplace(entry.name, path);  // What the index leaves out is part of the checkpoint too.
      }
      if (!unseen.empty()) fail_corrupt("it lacks ", in_quotes(*unseen.begin()), ", which the index says it holds.");
    });
  }

  void for_each_entry(absl::FunctionRef<void(Shard&, const SafetensorsEntry&)> visit) {
    for (Shard& shard : shards_) {
      for (const SafetensorsEntry& entry : shard.header.entries) {
        if (index_.paths.at(entry.name) == shard.path) about_entry(entry.name, [&] { visit(shard, entry); });
      }
    }
  }

  bool is_sharded_;
  ShardIndex index_;
  std::deque<Shard> shards_;
};

template <class Use>
auto with_checkpoint(const char* call, const std::string& path, const Use& use) {
  return file_call(call, path, [&] {
    return naming_other_formats(path, is_index(path) ? Format::kJson : Format::kSafetensors, [&] {
      Checkpoint checkpoint(path);
      return use(checkpoint);
    });
  });
}

}  // namespace

internal::FileContents internal::read_safetensors(const std::string& path, const LoadOptions& options) {
  return with_checkpoint("load_safetensors", path,
                         [&](Checkpoint& all) { return FileContents{all.read(options), all.metadata()}; });
}

internal::Listing list_safetensors(const std::string& path) {
  return with_checkpoint("list_safetensors", path, [](Checkpoint& all) { return all.list(); });
}

NamedTensors load_safetensors(const std::string& path, const LoadOptions& options) {
  return internal::read_safetensors(path, options).tensors;
}

Metadata load_safetensors_metadata(const std::string& path) {
  Metadata metadata =
      with_checkpoint("load_safetensors_metadata", path, [](Checkpoint& all) { return all.metadata(); });
  metadata.erase(internal::kFieldsName);
  return metadata;
}

void save_safetensors(const std::string& path, const NamedTensors& tensors, const Metadata& metadata) {
  file_call("save_safetensors", path, [&] {
    const NamedTensors values = plain_values(tensors);
    const SafetensorsHeader header = lay_out_safetensors(values, metadata);
    AtomicFile file(path);
    file.write(to_bytes(header));
    for (const SafetensorsEntry& entry : header.entries) file.write(RowMajorBytes(values.at(entry.name)).view());
    file.commit();
  });
}

}  // namespace lamina
