#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/transforms/exported/numbers.h>
#include <lamina/transforms/exported/sizes.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace lamina::internal::exported {
namespace {

using Sizes = std::map<std::string, int64_t, std::less<>>;

/// Evaluates a formula for a size, as SymPy writes it, or a guard, which is Python.
class Formula {
 public:
  /// `known` has SymPy's symbols by name, and the inputs' sizes as in "x.1". It gives nothing for any other text.
  static std::optional<Value> evaluate(std::string_view text, const Sizes& known) {
    try {
      Formula formula(text, known);
      const Value value = formula.with_operators(0);
      return formula.rest_.empty() ? std::optional(value) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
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

  Formula(std::string_view text, const Sizes& known) : rest_(text), known_(known) {}

  bool skip(std::string_view word) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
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
    for (skip("");; skip("")) {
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
    if (skip("Symbol('")) return size_named(std::pair{until('\''), until(')')}.first);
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

/// The name in a formula that is one symbol.
std::optional<std::string> symbol_in(const std::string& formula) {
  constexpr std::string_view kStart = "Symbol('";
  if (!formula.starts_with(kStart)) return std::nullopt;
  return formula.substr(kStart.size(), formula.find('\'', kStart.size()) - kStart.size());
}

std::string pattern_of(const Model::Input& input) {
  return "[" +
         absl::StrJoin(input.sizes, ", ",
                       [](std::string* out, const Size& size) {
                         absl::StrAppend(out, size.formula.empty()
                                                  ? absl::StrCat(size.in_example)
                                                  : io::excerpt(symbol_in(size.formula).value_or("dynamic")));
                       }) +
         "]";
}

[[noreturn]] void fail_shape(const Model::Input& input, const Tensor& x, const std::string& more = "") {
  fail("the input ", io::in_quotes(input.name), " has shape ", x.shape(), ", but the model was exported for ",
       pattern_of(input), more, ". Use vmap for a batch, or export it with dynamic_shapes.");
}

}  // namespace

void check_inputs(const Model& model, const std::vector<Tensor>& inputs) {
  Sizes known;
  bool is_like_example = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Model::Input& input = model.inputs[i];
    const Tensor& x = inputs[i];
    if (kind_of(x.dtype()) != kind_of(input.dtype))
      fail("the input ", io::in_quotes(input.name), " is ", x.dtype(), ", but the model takes ", input.dtype, ".");
    if (x.dim() != std::ssize(input.sizes)) fail_shape(input, x);
    for (int dim = 0; dim < x.dim(); ++dim) {
      const int64_t size = known[absl::StrCat(input.name, ".", dim)] = x.size(dim);
      is_like_example = is_like_example && size == input.sizes[dim].in_example;
      const std::optional<std::string> symbol = symbol_in(input.sizes[dim].formula);
      if (!symbol) continue;
      known.try_emplace(*symbol, size);
      const auto range = model.ranges.find(*symbol);
      // PyTorch raises every lower limit to 2, and then accepts 0 and 1 as well.
      if (range != model.ranges.end() &&
          (size > range->second.highest || (range->second.lowest > 2 && size < range->second.lowest)))
        fail_shape(input, x,
                   absl::StrCat(", with ", io::excerpt(*symbol), " from ", range->second.lowest, " to ",
                                range->second.highest));
    }
  }
  if (is_like_example) return;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int dim = 0; const Size& size : model.inputs[i].sizes) {
      const std::optional<Value> expected =
          size.formula.empty() ? size.in_example : Formula::evaluate(size.formula, known);
      if (expected && expected->as_scalar().as<int64_t>() != inputs[i].size(dim))
        fail_shape(model.inputs[i], inputs[i],
                   size.formula.empty() ? "" : ", where the other sizes call for " + to_string(*expected));
      ++dim;
    }
  }
  for (const std::string& guard : model.guards) {
    const std::optional<Value> holds = Formula::evaluate(guard, known);
    if (!holds)
      fail("cannot tell whether these sizes meet the export's condition ", io::in_quotes(guard),
           ". Export the model for them.");
    if (holds->as_scalar().as<double>() == 0)
      fail("the model was exported only for sizes with ", io::in_quotes(guard), ".");
  }
}

}  // namespace lamina::internal::exported
