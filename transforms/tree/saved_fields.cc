#include <absl/strings/escaping.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/transforms/tree/saved_fields.h>

#include <nlohmann/json.hpp>

namespace lamina::internal {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 2;

[[noreturn]] void fail_record() { io::fail_corrupt("its record of plain fields is malformed."); }

std::string unescaped(const Json& word) {
  std::string text;
  if (!word.is_string() || !absl::CUnescape(word.get<std::string>(), &text)) fail_record();
  return text;
}

}  // namespace

// Strings can hold any bytes, and JSON only UTF-8, so they are escaped as in C.
std::string encode_fields(const NamedFields& fields) {
  Json record = {{"version", kFormatVersion}, {"fields", Json::object()}};
  for (const auto& [name, words] : fields) {
    Json& list = record["fields"][absl::CEscape(name)] = Json::array();
    for (const std::string& word : words) list.push_back(absl::CEscape(word));
  }
  return record.dump();
}

NamedFields decode_fields(std::string_view record) {
  const Json parsed = Json::parse(record, nullptr, /*allow_exceptions=*/false);
  if (!parsed.is_object() || !parsed.contains("version") || !parsed["version"].is_number_integer()) fail_record();
  if (parsed["version"] != kFormatVersion) {
    fail("it has format version ", parsed["version"].dump(), ", but this release reads 1 and 2.");
  }
  if (!parsed.contains("fields") || !parsed["fields"].is_object()) fail_record();
  NamedFields fields;
  for (const auto& [name, list] : parsed["fields"].items()) {
    if (!list.is_array()) fail_record();
    Words& words = fields[unescaped(name)];
    for (const Json& word : list) words.push_back(unescaped(word));
  }
  return fields;
}

const std::string& FieldReader::next() {
  if (position_ == words_.size()) refuse();
  return words_[position_++];
}

DType FieldReader::next_dtype() {
  const std::string& name = next();
  for (const DType dtype : kAllDTypes) {
    if (to_string(dtype) == name) return dtype;
  }
  refuse();
}

size_t FieldReader::next_size() {
  const auto size = next_number<size_t>();
  if (size > words_.size() - position_) refuse();
  return size;
}

void FieldReader::check_finished() const {
  if (position_ != words_.size()) refuse();
}

void FieldReader::refuse() const {
  const std::string value = position_ == 0 ? "" : words_[position_ - 1];
  fail("its value ", io::in_quotes(value), " does not suit the type of the tree's field.");
}

void add_field(NamedFields& fields, const std::string& name, Words words) {
  if (!fields.emplace(name, std::move(words)).second) {
    fail("two fields of the tree are both named ", io::in_quotes(name), ".");
  }
}

void take_field(NamedFields& fields, const std::string& name, absl::FunctionRef<void(FieldReader&)> read) {
  const auto field = fields.extract(name);
  if (field.empty()) return;
  io::about_entry(name, [&] {
    FieldReader in(field.mapped());
    read(in);
    in.check_finished();
  });
}

}  // namespace lamina::internal
