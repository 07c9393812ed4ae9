#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <lamina/tensor/core/error.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/exported/formula.h>
#include <lamina/transforms/exported/numbers.h>

#include <algorithm>
#include <utility>

namespace lamina::internal::exported {
namespace {

/// Evaluates as it reads, and throws at what it does not understand.
class FormulaParser {
 public:
  FormulaParser(std::string_view text, const Sizes& known) : rest_(text), known_(known) {}

  std::optional<Value> whole() {
    const Value value = with_operators(0);
    return rest_.empty() ? std::optional(value) : std::nullopt;
  }

 private:
  struct Operator {
    std::string_view sign;
    const char* function;
    int strength;
  };

  static constexpr int kStrongest = 6;
  // A sign comes before any that it starts with.
  static constexpr Operator kOperators[] = {
      {"or ", "or_", 0}, {"and ", "and_", 1}, {"==", "eq", 2},       {"!=", "ne", 2},     {"<=", "le", 2},
      {">=", "ge", 2},   {"<", "lt", 2},      {">", "gt", 2},        {"+", "add", 3},     {"-", "sub", 3},
      {"**", "pow", 5},  {"*", "mul", 4},     {"//", "floordiv", 4}, {"/", "truediv", 4}, {"%", "mod", 4},
  };

  void skip_spaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }

  bool skip(std::string_view word) {
    skip_spaces();
    const bool is_there = rest_.starts_with(word);
    if (is_there) rest_.remove_prefix(word.size());
    return is_there;
  }

  std::string_view until(char end) {
    const size_t length = rest_.find(end);
    if (length == std::string_view::npos) fail("unfinished");
    return std::exchange(rest_, rest_.substr(length + 1)).substr(0, length);
  }

  Value with_operators(int least_strength) {
    constexpr int kDeepest = 100;
    const ScopedValue deeper(depth_, depth_ + 1);
    if (depth_ > kDeepest) fail("too deep");
    Value value = single();
    while (true) {
      skip_spaces();
      const Operator* next =
          std::ranges::find_if(kOperators, [&](const Operator& x) { return rest_.starts_with(x.sign); });
      if (next == std::end(kOperators) || next->strength < least_strength) return value;
      skip(next->sign);
      value = compute_number(next->function, value, with_operators(next->strength + 1));
    }
  }

  Value size_named(std::string_view name) const {
    const auto found = known_.find(name);
    if (found == known_.end()) fail("unknown");
    return found->second;
  }

  Value single() {
    if (skip("not ")) return compute_number("eq", with_operators(2), 0);
    if (skip("-")) return compute_number("sub", 0, with_operators(kStrongest - 1));
    if (skip("Symbol('")) {
      const std::string_view name = until('\'');
      until(')');  // Its assumptions, such as "positive=True".
      return size_named(name);
    }
    if (skip("L")) {
      std::string name;
      while (skip("[") || skip(".size()["))
        absl::StrAppend(&name, name.empty() ? "" : ".", absl::StrReplaceAll(std::string(until(']')), {{"'", ""}}));
      return size_named(name);
    }
    for (const auto& [start, function] :
         {std::pair("(", ""), {"Integer(", ""}, {"Add(", "add"}, {"Mul(", "mul"}, {"max(", "max"}, {"min(", "min"}}) {
      if (!skip(start)) continue;
      Value value = with_operators(0);
      while (*function != '\0' && skip(",")) value = compute_number(function, value, with_operators(0));
      if (!skip(")")) fail("unfinished");
      return value;
    }
    const auto digits = std::ranges::find_if_not(rest_, absl::ascii_isdigit) - rest_.begin();
    int64_t number = 0;
    if (!absl::SimpleAtoi(std::string(rest_.substr(0, digits)), &number)) fail("no number");
    rest_.remove_prefix(digits);
    return number;
  }

  std::string_view rest_;
  const Sizes& known_;
  int depth_ = 0;
};

}  // namespace

std::optional<Value> evaluate_formula(std::string_view text, const Sizes& known) {
  try {
    return FormulaParser(text, known).whole();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> symbol_in(const std::string& formula) {
  constexpr std::string_view kStart = "Symbol('";
  if (!formula.starts_with(kStart)) return std::nullopt;
  return formula.substr(kStart.size(), formula.find('\'', kStart.size()) - kStart.size());
}

}  // namespace lamina::internal::exported
