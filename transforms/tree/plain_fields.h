#pragma once

#include <lamina/transforms/tree/flat_tree.h>

#include <array>
#include <bit>
#include <charconv>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

// The plain fields of a tree, which are all but its tensors, as words of text that can be compared or saved.
namespace lamina::internal {

using Words = std::vector<std::string>;

template <class T>
concept Pointer = std::is_pointer_v<T> || requires(T pointer) {
  typename T::element_type;
  pointer.get();
};
template <class T>
concept FunctionObject = requires { &T::operator(); };
template <class T>
concept OptionTag = requires(T option) { T::parse(to_string(option)); };
template <class T>
concept Container = std::ranges::sized_range<const T>;

/// Where values are spelled out.
struct Spelling {
  /// Comparisons can use addresses and raw bytes too, which would mean nothing in a file.
  bool is_for_comparison = false;
  Words words{};
  /// False once a value has been met that has no spelling.
  bool is_complete = true;
};

template <Number T>
std::string spell_number(T number) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), +number).ptr};
}

template <class T>
void spell(const T& value, Spelling& out);

/// What tells two values apart within one run of the program.
template <class T>
void spell_identity(const T& value, Spelling& out) {
  if constexpr (std::same_as<T, const char*>) {
    out.words.emplace_back(value == nullptr ? "" : value);
  } else if constexpr (Pointer<T> && std::is_class_v<T>) {
    spell(value.get(), out);
  } else if constexpr (std::has_unique_object_representations_v<T>) {
    out.words.emplace_back(std::bit_cast<std::array<char, sizeof(value)>>(value).data(), sizeof(value));
  } else {
    out.is_complete = false;
  }
}

template <class T>
void spell(const T& value, Spelling& out) {
  if constexpr (std::same_as<T, Tensor> || std::is_empty_v<T>) {
    return;
  } else if constexpr (Number<T>) {
    out.words.push_back(spell_number(value));
  } else if constexpr (ComplexNumber<T>) {
    spell(std::pair(value.real(), value.imag()), out);
  } else if constexpr (std::same_as<T, DType> || OptionTag<T>) {
    out.words.push_back(to_string(value));
  } else if constexpr (std::same_as<T, Dim>) {
    spell(static_cast<int>(value), out);
  } else if constexpr (std::is_enum_v<T>) {
    spell(static_cast<std::underlying_type_t<T>>(value), out);
  } else if constexpr (std::same_as<T, std::string>) {
    out.words.push_back(value);
  } else if constexpr (std::same_as<T, Scalar>) {
    spell(value.dtype(), out);
    if (value.dtype() == kComplex128) return spell(std::pair(value.real(), value.imag()), out);
    if (value.dtype() == kFloat64) return spell(value.template as<double>(), out);
    spell(value.template as<int64_t>(), out);
  } else if constexpr (std::same_as<T, Operand>) {
    spell(value.scalar(), out);
  } else if constexpr (kIsInstance<T, Fixed>) {
    if constexpr (!FunctionObject<typename T::value_type>) spell(*value, out);
  } else if constexpr (Optional<T>) {
    spell(value.has_value(), out);
    if (value) spell(*value, out);
  } else if constexpr (Tuple<T>) {
    std::apply([&](const auto&... part) { (spell(part, out), ...); }, value);
  } else if constexpr (Struct<T>) {
    spell(fields_of(const_cast<T&>(value)), out);
  } else if constexpr (Map<T>) {
    spell(value.size(), out);
    for_each_child(const_cast<T&>(value),
                   [&](const auto& key, const auto& child) { spell(std::tie(key, child), out); });
  } else if constexpr (Container<T>) {
    if constexpr (std::same_as<T, Dims>) spell(value.is_all(), out);
    spell(std::ranges::size(value), out);
    for (const std::ranges::range_value_t<const T>& item : value) spell(item, out);
  } else if (out.is_for_comparison) {
    spell_identity(value, out);
  }
}

}  // namespace lamina::internal
