#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/io/npy_header.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <string_view>

namespace lamina::internal::io {
namespace {

constexpr uint64_t kMaxNpyHeaderBytes = 1 << 16;

/// Reads the few kinds of Python literal that a header holds.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  bool next_is(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) { return next_is(token) && take(token.size()) == token; }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(in_quotes(token));
  }

  void expect_end() {
    skip_spaces();
    if (!rest_.empty()) fail_expecting("the end");
  }

  /// Calls `read_item` for each item between two brackets. A comma may follow the last.
  template <class ReadItem>
  void read_items(std::string_view open, std::string_view close, const ReadItem& read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!next_is(close)) expect(",");
    }
  }

  std::string_view read_string() {
    accept("u");  // Python 2's mark of Unicode.
    if (!next_is("'") && !next_is("\"")) fail_expecting("a string");
    const size_t close = rest_.find(rest_.front(), 1);
    if (close == std::string_view::npos) fail_expecting("a closing quote");
    return take(close + 1).substr(1, close - 1);
  }

  bool read_bool() {
    if (accept("True")) return true;
    if (!accept("False")) fail_expecting("True or False");
    return false;
  }

  int64_t read_size() {
    skip_spaces();
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) fail_expecting("a size from 0 to 2^63 - 1");
    take(end - rest_.data());
    accept("L");  // Python 2's mark of a long integer.
    return size;
  }

  /// The text of the list that comes next, unparsed. No later value of a header has a bracket.
  std::string_view read_list_text() { return take(rest_.rfind(']') + 1); }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_spaces() { take(rest_.find_first_not_of(" \t\r\n")); }

  [[noreturn]] void fail_expecting(std::string_view expected) const {
    fail_corrupt("its header is malformed: expected ", expected, " at ", in_quotes(rest_.substr(0, 20)), ".");
  }

  std::string_view rest_;
};

std::string_view unsupported_kind(std::string_view name) {
  switch (name.empty() ? '\0' : name.front()) {
    case 'O': return "object";
    case 'S':
    case 'U': return "string";
    case 'V': return "void";
    case 'c': return "complex";
    case 'M':
    case 'm': return "time";
    default: return "";
  }
}

void read_descr(LiteralReader& reader, StoredTensor& stored) {
  if (reader.next_is("[")) {
    stored.spelling = reader.read_list_text();
    stored.kind = "structured";
    return;
  }
  const std::string_view descr = reader.read_string();
  const std::string_view name = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  stored.big_endian = descr.starts_with('>');
  stored.type = find_stored_type(&StoredType::npy_name, name);
  stored.spelling = descr;
  stored.kind = unsupported_kind(name);
}

StoredTensor parse_header(std::string_view text) {
  LiteralReader reader(text);
  StoredTensor stored;
  std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
  reader.read_items("{", "}", [&] {
    const std::string_view key = reader.read_string();
    if (missing.erase(key) == 0) fail_corrupt("its header has the unknown or repeated key ", in_quotes(key), ".");
    reader.expect(":");
    if (key == "descr") {
      read_descr(reader, stored);
    } else if (key == "fortran_order") {
      stored.column_major = reader.read_bool();
    } else {
      reader.read_items("(", ")", [&] { stored.shape.push_back(reader.read_size()); });
    }
  });
  reader.expect_end();
  if (!missing.empty()) fail_corrupt("its header lacks the key ", in_quotes(*missing.begin()), ".");
  check_shape(stored.shape);
  return stored;
}

}  // namespace

StoredTensor read_npy_header(Source& source) {
  if (source.read_text(kNpyMagic.size()) != kNpyMagic)
    fail_corrupt("it is not in .npy format: the magic string is wrong.");
  const std::string version = source.read_text(2);
  const int major = static_cast<uint8_t>(version[0]);
  const int minor = static_cast<uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0) fail("version ", major, ".", minor, " of .npy is not supported.");
  StoredTensor stored = parse_header(source.read_header(major == 1 ? 2 : 4, kMaxNpyHeaderBytes));
  if (stored.type != nullptr) source.check_remaining(stored.stored_bytes());
  return stored;
}

std::string npy_header(const Tensor& x) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kLengthWidth = 2;
  const std::string start = std::string(kNpyMagic) + '\1' + '\0';
  const StoredType& type = stored_type_of(x.dtype());
  std::string text = absl::StrCat("{'descr': '", type.size == 1 ? "|" : "<", std::string(type.npy_name),
                                  "', 'fortran_order': False, 'shape': (", absl::StrJoin(x.shape(), ", "),
                                  x.dim() == 1 ? "," : "", "), }");
  text.append(kAlignment - 1 - (start.size() + kLengthWidth + text.size()) % kAlignment, ' ');
  return start + with_length(text + '\n', kLengthWidth);
}

}  // namespace lamina::internal::io
