#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/schema/derive.h>

#include <algorithm>
#include <memory>
#include <span>

namespace lamina::internal {
namespace {

using schema::Parameter;
using schema::Value;

/// The parts of `text` between commas outside brackets.
std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char letter : text) {
    depth += (letter == '[') - (letter == ']');
    if (letter == ',' && depth == 0) {
      parts.emplace_back();
    } else if (!absl::ascii_isspace(letter)) {
      parts.back() += letter;
    }
  }
  return parts;
}

/// A default as Python writes it, but with no quotes around a str.
Value parse_default(const std::string& text) {
  if (text == "None") return std::nullopt;
  if (text == "True" || text == "False") return text == "True";
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
  if (double number = 0; absl::SimpleAtod(text, &number)) return number;
  if (!text.starts_with('[')) return text;
  std::vector<Value> items;
  for (const std::string& item : split_at_commas(text.substr(1, text.size() - 2))) {
    if (!item.empty()) items.push_back(parse_default(item));
  }
  return Value::list(std::move(items));
}

/// `entry` is a name, or `name=default`.
Parameter positional_parameter(const std::string& entry, const ParameterFacts& facts, bool required) {
  const size_t equals = entry.find('=');
  Parameter parameter{.name = entry.substr(0, equals), .type = facts.type(), .required = required};
  if (equals != std::string::npos) {
    parameter.default_value = parse_default(entry.substr(equals + 1));
    if (required) fail("'", entry, "' has a default, so the parameters after it need one too.");
    if (!parameter.default_value->fits(parameter.type)) fail("the default in '", entry, "' has the wrong type.");
  } else if (!required && facts.is_std_optional) {
    parameter.default_value = Value();
  }
  return parameter;
}

/// A parameter is optional if those after it are, and it has a stated default or C++ can leave it out. But C++ cannot
/// skip one, so unless it is the last its value must be known: only that of a `std::optional` is.
size_t count_required(const std::vector<std::string>& entries, std::span<const ParameterFacts> facts,
                      std::span<const PrefixCall> calls) {
  const auto is_optional = [&](size_t i) {
    if (entries[i].find('=') != std::string::npos || facts[i].member_names != nullptr) return true;
    const bool can_be_left_out =
        std::ranges::any_of(calls.first(i + 1), [](PrefixCall call) { return call != nullptr; });
    return can_be_left_out && (i + 1 == entries.size() || facts[i].is_std_optional);
  };
  size_t count = entries.size();
  while (count > 0 && is_optional(count - 1)) --count;
  return count;
}

void append_options(std::vector<Parameter>& parameters, const ParameterFacts& facts) {
  const std::vector<std::string> names = split_at_commas(facts.member_names);
  const schema::Type types = facts.type();
  const Value defaults = facts.member_defaults();
  for (size_t i = 0; i < names.size(); ++i) {
    parameters.push_back({.name = names[i],
                          .type = types.contained()[i],
                          .required = false,
                          .keyword_only = true,
                          .default_value = defaults.items()[i]});
  }
}

/// Runs the shortest C++ call that takes every argument given.
class DerivedBody final : public OperationBody {
 public:
  explicit DerivedBody(std::initializer_list<PrefixCall> calls) : calls_(calls) {}

  Value run(const std::vector<Parameter>& parameters, std::vector<Argument> arguments) const override {
    size_t count = arguments.size();
    while (count > 0 && arguments[count - 1].value == nullptr) --count;
    count = std::min(count, calls_.size() - 1);  // All the members of an options struct are one C++ argument.
    while (calls_.at(count) == nullptr) ++count;
    for (size_t i = 0; i < count; ++i) {
      if (arguments[i].value != nullptr || parameters[i].keyword_only) continue;
      arguments[i].value = &parameters[i].default_value.value();
    }
    return calls_[count](arguments.data());
  }

 private:
  std::vector<PrefixCall> calls_;
};

}  // namespace

void add_derived(Registry& registry, std::string_view name, std::string_view parameters,
                 std::initializer_list<ParameterFacts> facts, schema::Type (*result)(),
                 std::initializer_list<PrefixCall> calls) {
  const std::string dotted = absl::StrReplaceAll(std::string(name), {{"::", "."}});
  const Call call(dotted.c_str());
  const std::vector<std::string> entries = split_at_commas(parameters);
  if (entries.size() != facts.size()) fail("its schema names ", entries.size(), " of ", facts.size(), " parameters.");

  const size_t required = count_required(entries, facts, calls);
  std::vector<Parameter> derived;
  for (size_t i = 0; i < entries.size(); ++i) {
    const ParameterFacts& fact = facts.begin()[i];
    if (fact.member_names == nullptr) {
      derived.push_back(positional_parameter(entries[i], fact, i < required));
    } else if (entries[i] == "**" && i + 1 == entries.size()) {
      append_options(derived, fact);
    } else {
      fail("an options struct must be the last parameter of its schema, and be named **.");
    }
  }
  registry.add({dotted, std::move(derived), result(), std::make_shared<DerivedBody>(calls)});
}

}  // namespace lamina::internal
