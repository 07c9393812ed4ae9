#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/ops/subscript.h>
#include <lamina/tensor/schema/body.h>

#include <array>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace lamina::internal {

/// How the C++ type `T` appears in schemas. A specialisation has `type()`; `unbox` if it can be a parameter; and `box`
/// if it can be a result or a member of an options struct.
template <class T>
struct Boxing {
  static_assert(sizeof(T) == 0,
                "lamina: this type has no place in a schema. See docs/reference/schemas.md for those that do.");
};

template <class T>
using BoxingOf = Boxing<std::remove_cvref_t<T>>;

template <class T>
concept HasFieldList = requires(T value) { value.lamina_fields(); };

#define LAMINA_BOXING(T)                      \
  template <>                                 \
  struct Boxing<T> {                          \
    static schema::Type type();               \
    static T unbox(const Argument& argument); \
    static schema::Value box(const T& value); \
  }
LAMINA_BOXING(Tensor);
LAMINA_BOXING(bool);
LAMINA_BOXING(float);
LAMINA_BOXING(double);
LAMINA_BOXING(std::string);
LAMINA_BOXING(std::string_view);
LAMINA_BOXING(Scalar);
LAMINA_BOXING(Operand);
LAMINA_BOXING(DType);
LAMINA_BOXING(Shape);
LAMINA_BOXING(Dims);
#undef LAMINA_BOXING

template <>
struct Boxing<Index> {
  static schema::Type type();
  static Index unbox(const Argument& argument);
};

int64_t unbox_integer(const Argument& argument, int64_t lowest, uint64_t highest);

template <std::integral T>
struct Boxing<T> {
  static schema::Type type() { return schema::Type::integer(); }
  static T unbox(const Argument& argument) {
    return static_cast<T>(unbox_integer(argument, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()));
  }
  static schema::Value box(T value) { return value; }
};

template <>
struct Boxing<Dim> {
  static schema::Type type() { return Boxing<int>::type(); }
  static Dim unbox(const Argument& argument) { return Boxing<int>::unbox(argument); }
  static schema::Value box(Dim dim) { return static_cast<int>(dim); }
};

/// The position of a str among `choices`.
size_t unbox_choice(const Argument& argument, const std::vector<std::string>& choices);

template <auto... kAccepted>
struct Boxing<OneOf<kAccepted...>> {
  using Option = OneOf<kAccepted...>;

  static schema::Type type() { return schema::Type::string(); }
  static Option unbox(const Argument& argument) {
    return std::array{Option(kAccepted)...}[unbox_choice(argument, {to_string(kAccepted)...})];
  }
  static schema::Value box(Option value) { return to_string(value); }
};

template <class T>
struct Boxing<std::optional<T>> {
  static schema::Type type() { return schema::Type::optional(Boxing<T>::type()); }
  static std::optional<T> unbox(const Argument& argument) {
    if (argument.value->is_none()) return std::nullopt;
    return Boxing<T>::unbox(argument);
  }
  static schema::Value box(const std::optional<T>& value) { return value ? Boxing<T>::box(*value) : schema::Value(); }
};

template <class T>
struct Boxing<std::vector<T>> {
  static schema::Type type() { return schema::Type::list(Boxing<T>::type()); }
  static std::vector<T> unbox(const Argument& argument) {
    std::vector<T> items;
    items.reserve(argument.value->items().size());
    for (size_t i = 0; i < argument.value->items().size(); ++i) items.push_back(Boxing<T>::unbox(argument.item(i)));
    return items;
  }
  static schema::Value box(const std::vector<T>& items) {
    std::vector<schema::Value> values;
    values.reserve(items.size());
    for (const T& item : items) values.push_back(Boxing<T>::box(item));
    return schema::Value::list(std::move(values));
  }
};

/// A Tuple, for a type `T` that is built from `Elements`.
template <class T, class Elements = T, class = std::make_index_sequence<std::tuple_size_v<Elements>>>
struct TupleBoxing;

template <class T, class Elements, size_t... kIndex>
struct TupleBoxing<T, Elements, std::index_sequence<kIndex...>> {
  template <size_t kAt>
  using At = BoxingOf<std::tuple_element_t<kAt, Elements>>;

  static schema::Type type() { return schema::Type::tuple({At<kIndex>::type()...}); }
  static T unbox(const Argument& argument) { return {At<kIndex>::unbox(argument.item(kIndex))...}; }
  static schema::Value box(const Elements& elements) {
    return schema::Value::tuple({At<kIndex>::box(std::get<kIndex>(elements))...});
  }
};

template <class T>
  requires requires { std::tuple_size<T>::value; }
struct Boxing<T> : TupleBoxing<T> {};

template <HasFieldList T>
struct Boxing<T> : TupleBoxing<T, decltype(fields_of(std::declval<T&>()))> {
  static schema::Value box(T value) { return Boxing::TupleBoxing::box(fields_of(value)); }
};

}  // namespace lamina::internal
