#pragma once

#include <lamina/transforms/exported/operations.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

// The formulas in a file: those for sizes, as SymPy writes them, and guards, which are Python.
namespace lamina::internal::exported {

/// SymPy's symbols by name, and the inputs' sizes as in "x.1".
using Sizes = std::map<std::string, int64_t, std::less<>>;

/// Nothing if `text` is not understood, or names a size that is not `known`.
std::optional<Value> evaluate_formula(std::string_view text, const Sizes& known);

/// The name in a formula that is one symbol.
std::optional<std::string> symbol_in(const std::string& formula);

}  // namespace lamina::internal::exported
