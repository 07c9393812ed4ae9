#include <lamina/tensor/io/safetensors_header.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

namespace lamina::internal::io {
namespace {

using Json = nlohmann::json;
using Event = Json::parse_event_t;

constexpr size_t kLengthWidth = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // As in the safetensors library.
constexpr size_t kMaxValuesPerEntry = 100'000;
constexpr const char* kMetadataName = "__metadata__";

void check_value_count(size_t count) {
  if (count > kMaxValuesPerEntry) {
    fail(Cause::kResourceExhausted, "it has more than the limit of ", kMaxValuesPerEntry, " values.");
  }
}

const Json& field(const Json& entry, const char* key) {
  if (!entry.contains(key)) fail_corrupt("it lacks ", in_quotes(key), ".");
  return entry[key];
}

std::vector<int64_t> sizes_field(const Json& entry, const char* key) {
  const Json& list = field(entry, key);
  const auto is_size = [](const Json& n) {
    return n.is_number_unsigned() && std::in_range<int64_t>(n.get<uint64_t>());
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size)) {
    fail_corrupt(in_quotes(key), " must be a list of integers from 0 to 2^63 - 1.");
  }
  return list.get<std::vector<int64_t>>();
}

SafetensorsEntry parse_entry(const std::string& name, const Json& entry) {
  const auto* dtype = field(entry, "dtype").get_ptr<const std::string*>();
  if (dtype == nullptr) fail_corrupt("\"dtype\" must be a string.");
  const StoredTensor stored{.type = find_stored_type(&StoredType::safetensors_name, *dtype),
                            .shape = sizes_field(entry, "shape"),
                            .spelling = *dtype,
                            .kind = *dtype == "C64" || *dtype == "C128" ? "complex" : ""};
  check_shape(stored.shape);
  const std::vector<int64_t> offsets = sizes_field(entry, "data_offsets");
  if (offsets.size() != 2 || (stored.type == nullptr && offsets[1] < offsets[0]))
    fail_corrupt("\"data_offsets\" must be a start and an end.");
  if (stored.type != nullptr && std::cmp_not_equal(offsets[1] - offsets[0], stored.stored_bytes())) {
    fail_corrupt("shape ", stored.shape, " of ", stored.type->safetensors_name, " takes ", stored.stored_bytes(),
                 " bytes, but its offsets are ", offsets[0], " and ", offsets[1], ".");
  }
  return {name, stored, static_cast<uint64_t>(offsets[0]), static_cast<uint64_t>(offsets[1] - offsets[0])};
}

Metadata parse_metadata(const Json& entry) {
  for (const auto& [key, value] : entry.items()) {
    if (!value.is_string()) fail_corrupt("the value of ", in_quotes(key), " must be a string.");
  }
  return entry.get<Metadata>();
}

/// Takes each entry from the JSON parser as soon as it is whole. So the document, which would take many times the
/// memory of its text, is never built, and a repeated key is seen before it replaces the first.
class EntryCollector {
 public:
  /// Gives whether the parser should keep `value`.
  bool operator()(int depth, Event event, const Json& value) {
    if (depth == 0) {
      if (event != Event::object_start && event != Event::object_end) fail_corrupt("its header is not a JSON object.");
    } else if (depth == 1 && event == Event::key) {
      start_entry(value.get<std::string>());
    } else {
      about_entry(name_, [&] {
        if (depth == 1) return on_entry(event, value);
        on_field(depth, event, value);
      });
    }
    return depth != 1 || event != Event::object_end;
  }

  SafetensorsHeader take() { return std::move(header_); }

 private:
  void start_entry(std::string name) {
    if (!names_.insert(name).second) fail_corrupt("two entries are named ", in_quotes(name), ".");
    name_ = std::move(name);
    keys_.clear();
    value_count_ = 0;
  }

  void on_entry(Event event, const Json& value) {
    const bool is_metadata = name_ == kMetadataName;
    if (event == Event::object_start || (event == Event::value && is_metadata && value.is_null())) return;
    if (event != Event::object_end) fail_corrupt("it must be a JSON object.");
    if (is_metadata) {
      header_.metadata = parse_metadata(value);
    } else {
      header_.entries.push_back(parse_entry(name_, value));
    }
  }

  void on_field(int depth, Event event, const Json& value) {
    if (event == Event::object_start || (event == Event::array_start && depth > 2)) {
      fail_corrupt("its JSON is nested too deeply.");
    }
    if (event != Event::key) {
      check_value_count(++value_count_);
    } else if (const auto& key = value.get_ref<const std::string&>(); !keys_.insert(key).second) {
      fail_corrupt("it repeats the key ", in_quotes(key), ".");
    }
  }

  SafetensorsHeader header_;
  std::set<std::string> names_;
  // Of the entry that is being parsed.
  std::string name_;
  std::set<std::string> keys_;
  size_t value_count_ = 0;
};

SafetensorsHeader parse_header(const std::string& text) {
  // The parser would take a NUL for the end, and ignore the rest.
  if (text.find('\0') != std::string::npos) fail_corrupt("its header is not valid JSON: it contains a NUL character.");
  EntryCollector collector;
  try {
    std::ignore = Json::parse(text, std::ref(collector));
  } catch (const Json::exception& error) {
    fail_corrupt("its header is not valid JSON: ", excerpt(error.what()));
  }
  return collector.take();
}

/// Refuses text that JSON cannot hold.
void check_utf8(const char* role, const std::string& text) {
  try {
    std::ignore = Json(text).dump();
  } catch (const Json::type_error&) {
    fail(role, " ", in_quotes(text), " is not valid UTF-8.");
  }
}

}  // namespace

SafetensorsHeader read_safetensors_header(Source& source) {
  SafetensorsHeader header = parse_header(source.read_header(kLengthWidth, kMaxHeaderBytes));
  // Empty tensors share their offset with the next, so they go first.
  std::ranges::sort(header.entries, {},
                    [](const SafetensorsEntry& entry) { return std::pair(entry.offset, entry.bytes); });
  uint64_t end = 0;
  for (const auto& [name, stored, offset, bytes] : header.entries) {
    if (offset != end) {
      fail_corrupt("entry ", in_quotes(name), offset < end ? " overlaps another" : " follows a gap",
                   ": it starts at offset ", offset, " instead of ", end, ".");
    }
    end += bytes;
  }
  source.check_remaining(end);
  return header;
}

SafetensorsHeader lay_out_safetensors(const NamedTensors& tensors, const Metadata& metadata) {
  if (tensors.contains(kMetadataName)) fail("the format reserves the name ", in_quotes(kMetadataName), ".");
  about_entry(kMetadataName, [&] { check_value_count(metadata.size()); });
  for (const auto& [key, value] : metadata) {
    check_utf8("the metadata key", key);
    check_utf8("the metadata value", value);
  }
  SafetensorsHeader header{{}, metadata};
  for (const auto& [name, x] : tensors) {
    check_utf8("the name", name);
    if (x.dtype() == kComplex128)
      fail(in_quotes(name), " is complex128, which the format lacks. Use save_npz, or view_as_real.");
    header.entries.push_back({name, {&stored_type_of(x.dtype()), x.shape()}, 0, x.numel() * element_size(x.dtype())});
  }
  std::ranges::sort(header.entries, std::greater(),
                    [](const SafetensorsEntry& entry) { return entry.stored.type->size; });
  uint64_t end = 0;
  for (SafetensorsEntry& entry : header.entries) entry.offset = std::exchange(end, end + entry.bytes);
  return header;
}

std::string to_bytes(const SafetensorsHeader& header) {
  constexpr size_t kAlignment = 8;
  Json document = Json::object();
  if (!header.metadata.empty()) document[kMetadataName] = header.metadata;
  for (const auto& [name, stored, offset, bytes] : header.entries) {
    document[name] = {{"dtype", stored.type->safetensors_name},
                      {"shape", std::vector<int64_t>(stored.shape.begin(), stored.shape.end())},
                      {"data_offsets", {offset, offset + bytes}}};
  }
  std::string text = document.dump();
  text.resize((text.size() + kAlignment - 1) / kAlignment * kAlignment, ' ');
  check_header_size(text.size(), kMaxHeaderBytes);
  return with_length(text, kLengthWidth);
}

}  // namespace lamina::internal::io
