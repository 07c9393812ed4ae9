#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/schema/parameter_list.h>

#include <algorithm>

namespace lamina::internal {
namespace {

using schema::Value;

bool is_quote(char letter) { return letter == '"' || letter == '\''; }

std::string trimmed(std::string text) {
  absl::StripAsciiWhitespace(&text);
  return text;
}

/// The parts of `text` between commas outside brackets and quotes. As in Python, a comma may follow the last.
std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> parts(1);
  int depth = 0;
  char open_quote = 0;
  for (const char letter : text) {
    if (open_quote != 0) {
      if (letter == open_quote) open_quote = 0;
    } else if (is_quote(letter)) {
      open_quote = letter;
    } else {
      depth += (letter == '[') - (letter == ']');
    }
    if (letter == ',' && depth == 0 && open_quote == 0) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  if (depth != 0 || open_quote != 0) fail("a bracket or a quote in '", text, "' has no partner.");
  std::ranges::transform(parts, parts.begin(), trimmed);
  if (parts.back().empty()) parts.pop_back();
  return parts;
}

/// A default as Python writes it, though a str of one word needs no quotes, and a bool can be spelled as in C++.
Value parse_default(const std::string& text) {
  if (text == "None") return std::nullopt;
  if (text == "True" || text == "true") return true;
  if (text == "False" || text == "false") return false;
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
  if (double number = 0; absl::SimpleAtod(text, &number)) return number;
  if (is_identifier(text)) return text;
  if (text.size() >= 2) {
    const std::string inside = text.substr(1, text.size() - 2);
    const bool is_quoted = is_quote(text.front()) && text.back() == text.front();
    // Escapes are refused rather than kept, since Python would read them.
    if (is_quoted && inside.find_first_of({text.front(), '\\'}) == std::string::npos) return inside;
    if (text.front() == '[' && text.back() == ']') {
      std::vector<Value> items;
      for (const std::string& item : split_at_commas(inside)) items.push_back(parse_default(item));
      return Value::list(std::move(items));
    }
  }
  fail("cannot read the default '", text, "'. Write one like 2, 0.5, True, None, [0, 1], mean or 'two words'.");
}

ParameterEntry parse_entry(const std::string& text) {
  if (text == kOptionsName) return {text};
  const size_t equals = text.find('=');
  ParameterEntry entry{trimmed(text.substr(0, equals))};
  if (!is_identifier(entry.name)) {
    fail("'", entry.name, "' cannot name a parameter. Write identifiers with no types, such as 'x, scale=1.0'.");
  }
  if (equals != std::string::npos) entry.default_value = parse_default(trimmed(text.substr(equals + 1)));
  return entry;
}

}  // namespace

std::vector<ParameterEntry> parse_parameter_list(std::string_view text) {
  std::vector<ParameterEntry> entries;
  for (const std::string& part : split_at_commas(text)) entries.push_back(parse_entry(part));
  return entries;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text.front()) &&
         std::ranges::all_of(text, [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; });
}

}  // namespace lamina::internal
