#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/misuse.h>
#include <lamina/transforms/tree/plain_fields.h>

#include <map>

// The plain fields of a tree on their way to and from a file.
namespace lamina::internal {

using NamedFields = std::map<std::string, Words>;

/// The record that a file holds beside the tensors, and its inverse.
std::string encode_fields(const NamedFields& fields);
NamedFields decode_fields(std::string_view record);

/// Hands out the words of one field, and refuses those that do not suit its type.
class FieldReader {
 public:
  explicit FieldReader(const Words& words) : words_(words) {}

  const std::string& next();
  DType next_dtype();
  /// The size of a container, which is never more than the words that are left.
  size_t next_size();
  template <Number T>
  T next_number() {
    const std::string& word = next();
    decltype(+T()) number{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    const bool fits = std::floating_point<T> || static_cast<T>(number) == number;
    if (error != std::errc() || end != word.data() + word.size() || !fits) refuse();
    return static_cast<T>(number);
  }

  void check_finished() const;
  [[noreturn]] void refuse() const;

 private:
  const Words& words_;
  size_t position_ = 0;
};

enum class Content : uint8_t {
  kData,
  kProgram,  ///< Functions, pointers and constants, which belong to the program and not to its state.
  kUnknown,
};

/// The library's small value types, which have no empty state to read into.
template <class T>
inline constexpr bool kIsBuiltWhole =
    OptionTag<T> || std::same_as<T, Dim> || std::same_as<T, Scalar> || std::same_as<T, Operand>;

template <class T, class... Outer>
consteval Content content_of() {
  if constexpr (std::is_const_v<T> || Pointer<T> || FunctionObject<T> || std::is_empty_v<T> || std::ranges::view<T>) {
    return Content::kProgram;
  } else if constexpr (AnyNumber<T> || std::is_enum_v<T> || kIsBuiltWhole<T> || (std::same_as<T, Outer> || ...)) {
    return Content::kData;
  } else if constexpr (Struct<T> || Tuple<T> || Map<T>) {
    return []<class... Child>(Types<Child...>) {
      constexpr std::array<Content, sizeof...(Child)> kParts = {
          content_of<std::remove_reference_t<Child>, T, Outer...>()...};
      if (std::ranges::count(kParts, Content::kUnknown) > 0) return Content::kUnknown;
      return std::ranges::count(kParts, Content::kData) > 0 ? Content::kData : Content::kProgram;
    }(child_types<T>());
  } else if constexpr (Optional<T> || kIsInstance<T, Fixed>) {
    return content_of<typename T::value_type, T, Outer...>();
  } else if constexpr (Container<T>) {
    return content_of<std::ranges::range_value_t<T>, T, Outer...>();
  } else {
    return Content::kUnknown;
  }
}

template <class T>
void read_into(T& value, FieldReader& in);

template <class T>
T read_new(FieldReader& in) {
  if constexpr (OptionTag<T>) {
    return T::parse(in.next());
  } else if constexpr (std::same_as<T, Dim>) {
    return in.next_number<int>();
  } else if constexpr (std::same_as<T, Scalar>) {
    const DType dtype = in.next_dtype();
    if (dtype == kFloat64) return in.next_number<double>();
    if (dtype == kComplex128) {
      const auto real = in.next_number<double>();
      return Scalar::from_parts(real, in.next_number<double>());
    }
    return dtype == kBool ? Scalar(in.next_number<bool>()) : Scalar(in.next_number<int64_t>());
  } else if constexpr (std::same_as<T, Operand>) {
    if (!in.next_number<bool>()) in.refuse();
    return read_new<Scalar>(in);
  } else {
    T value{};
    read_into(value, in);
    return value;
  }
}

template <class T>
void read_container(T& items, FieldReader& in) {
  using Item = std::ranges::range_value_t<T>;
  if constexpr (std::same_as<T, Dims>) items = in.next_number<bool>() ? Dims(kAllDims) : Dims();
  const size_t size = in.next_size();
  if constexpr (Map<T>) {
    items.clear();
    for (size_t i = 0; i < size; ++i)
      items.insert(read_new<std::pair<typename T::key_type, typename T::mapped_type>>(in));
  } else if constexpr (requires { typename T::key_type; }) {
    items.clear();
    for (size_t i = 0; i < size; ++i) items.insert(read_new<Item>(in));
  } else if constexpr (requires { items.pop_back(); }) {
    // Items that are there already keep their functions and pointers.
    while (items.size() > size) items.pop_back();
    for (auto&& item : items) {
      Item copy = item;
      read_into(copy, in);
      item = std::move(copy);
    }
    while (items.size() < size) items.push_back(read_new<Item>(in));
  } else {
    if (size != std::ranges::size(items)) in.refuse();
    for (Item& item : items) read_into(item, in);
  }
}

/// The inverse of `spell`.
template <class T>
void read_into(T& value, FieldReader& in) {
  if constexpr (content_of<T>() != Content::kData) {
    Spelling skipped;
    spell(value, skipped);
    for (size_t i = 0; i < skipped.words.size(); ++i) in.next();
  } else if constexpr (Number<T>) {
    value = in.next_number<T>();
  } else if constexpr (ComplexNumber<T>) {
    value.real(in.next_number<typename T::value_type>());
    value.imag(in.next_number<typename T::value_type>());
  } else if constexpr (std::same_as<T, DType>) {
    value = in.next_dtype();
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(in.next_number<std::underlying_type_t<T>>());
  } else if constexpr (std::same_as<T, std::string>) {
    value = in.next();
  } else if constexpr (kIsBuiltWhole<T>) {
    value = read_new<T>(in);
  } else if constexpr (kIsInstance<T, Fixed>) {
    read_into(*value, in);
  } else if constexpr (Optional<T>) {
    value = in.next_number<bool>() ? T(read_new<typename T::value_type>(in)) : T();
  } else if constexpr (Struct<T> || Tuple<T>) {
    for_each_child(value, [&](const auto& /*key*/, auto& child) { read_into(child, in); });
  } else {
    read_container(value, in);
  }
}

/// Calls `visit(name, field)` for each plain field under `node`, named as its tensors are.
template <class T, class Visit>
void for_each_plain_field(T& node, const std::string& name, const Visit& visit) {
  if constexpr (std::same_as<T, Operand>) {
    if (node.scalar()) visit(name, node);
  } else if constexpr (Struct<T> || (Tree<T> && !std::same_as<T, Tensor>)) {
    for_each_child(node, [&](const auto& key, auto& child) {
      for_each_plain_field(child, extended_path(name, key_text(key)), visit);
    });
  } else if constexpr (!Tree<T>) {
    visit(name, node);
  }
}

void add_field(NamedFields& fields, const std::string& name, Words words);

template <class T>
NamedFields fields_to_save(const T& tree) {
  NamedFields fields;
  for_each_plain_field(const_cast<T&>(tree), "", [&]<class Field>(const std::string& name, Field& field) {
    static_assert(content_of<Field>() != Content::kUnknown,
                  "lamina: a field of this tree cannot be saved. Give its class LAMINA_FIELDS, or save "
                  "to_state_dict(tree), which holds just the tensors.");
    if constexpr (content_of<Field>() == Content::kData) {
      Spelling spelling;
      spell(field, spelling);
      add_field(fields, name, std::move(spelling.words));
    }
  });
  return fields;
}

/// If `fields` has `name`, takes it out and gives it to `read`.
void take_field(NamedFields& fields, const std::string& name, absl::FunctionRef<void(FieldReader&)> read);

/// Moves into `tree` those of `fields` that it has.
template <class T>
void take_fields(T& tree, NamedFields& fields) {
  for_each_plain_field(tree, "", [&]<class Field>(const std::string& name, Field& field) {
    if constexpr (content_of<Field>() == Content::kData) {
      take_field(fields, name, [&](FieldReader& in) { read_into(field, in); });
    }
  });
}

}  // namespace lamina::internal
