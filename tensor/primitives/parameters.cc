#include <absl/strings/escaping.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/members.h>
#include <lamina/tensor/primitives/parameters.h>

#include <algorithm>
#include <cstring>
#include <tuple>

namespace lamina::internal {
namespace {

template <class P>
constexpr const char* kName = nullptr;
#define LAMINA_NAME(P) \
  template <>          \
  constexpr const char* kName<P> = #P;
LAMINA_PRIMITIVES(LAMINA_NAME)
#undef LAMINA_NAME

/// A struct with another number of members does not compile.
template <class T>
auto members_of(const T& value) {
  if constexpr (std::is_empty_v<T>) {
    return std::tie();
  } else if constexpr (kInitializable<T, AnyMember, 6>) {
    const auto& [a, b, c, d, e, f] = value;
    return std::tie(a, b, c, d, e, f);
  } else if constexpr (kInitializable<T, AnyMember, 5>) {
    const auto& [a, b, c, d, e] = value;
    return std::tie(a, b, c, d, e);
  } else if constexpr (kInitializable<T, AnyMember, 4>) {
    const auto& [a, b, c, d] = value;
    return std::tie(a, b, c, d);
  } else if constexpr (kInitializable<T, AnyMember, 3>) {
    const auto& [a, b, c] = value;
    return std::tie(a, b, c);
  } else if constexpr (kInitializable<T, AnyMember, 2>) {
    const auto& [a, b] = value;
    return std::tie(a, b);
  } else {
    const auto& [a] = value;
    return std::tie(a);
  }
}

/// A body, which is known by its address.
template <class T>
concept Shared = requires { typename T::weak_type; };

template <class T>
bool is_same_value(const T& a, const T& b) {
  if constexpr (std::is_scalar_v<T>) {
    return std::ranges::equal(std::as_bytes(std::span(&a, 1)), std::as_bytes(std::span(&b, 1)));
  } else if constexpr (Shared<T>) {
    return true;
  } else if constexpr (requires { a.begin(); }) {
    return std::ranges::equal(a, b, is_same_value<typename T::value_type>);
  } else {
    const auto with_those_of_b = [&](const auto&... first) {
      return std::apply([&](const auto&... second) { return (is_same_value(first, second) && ...); }, members_of(b));
    };
    return std::apply(with_those_of_b, members_of(a));
  }
}

template <class T>
void append_value(const T& value, std::string& key) {
  if constexpr (std::is_scalar_v<T>) {
    append_bytes(value, key);
  } else if constexpr (requires { value.begin(); }) {
    append_bytes(static_cast<uint32_t>(value.size()), key);
    for (const auto& item : value) append_value(item, key);
  } else if constexpr (Shared<T>) {
    append_bytes(static_cast<const void*>(value.get()), key);
  } else {
    std::apply([&](const auto&... member) { (append_value(member, key), ...); }, members_of(value));
  }
}

template <class T>
std::string text_of(const T& value) {
  std::string list;
  [[maybe_unused]] const auto add = [&](const auto& item) {
    const std::string text = text_of(item);
    list += (list.empty() || text.empty() ? "" : ", ") + text;
  };
  if constexpr (Shared<T> || std::is_pointer_v<T>) {
    return "";
  } else if constexpr (std::same_as<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::same_as<T, Binary::Function>) {
    return Binary::kRows[value].name;
  } else if constexpr (std::same_as<T, std::string>) {
    return '"' + absl::Utf8SafeCEscape(value) + '"';
  } else if constexpr (std::is_enum_v<T> && !std::same_as<T, DType>) {
    return std::to_string(static_cast<int>(value));
  } else if constexpr (std::is_scalar_v<T>) {
    return Text(value).value;
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& item : value) add(item);
    return "[" + list + "]";
  } else {
    std::apply([&](const auto&... member) { (add(member), ...); }, members_of(value));
    return list.empty() ? list : "{" + list + "}";
  }
}

}  // namespace

void append_key(Primitive primitive, std::string& key) {
  primitive.visit([&]<class P>(const P& p) {
    append_bytes(static_cast<const void*>(&kName<P>), key);
    append_value(p, key);
  });
}

bool is_same_primitive(Primitive a, Primitive b, absl::FunctionRef<bool()> same_bodies) {
  return a.visit([&]<class P>(const P& p) {
    const P* other = b.get_if<P>();
    return other != nullptr && is_same_value(p, *other) && (!kRunsItself<P> || same_bodies());
  });
}

std::string describe(Primitive primitive) {
  return primitive.visit([]<class P>(const P& p) -> std::string {
    if constexpr (std::same_as<P, Unary> || std::same_as<P, Binary>) {
      return P::kRows[p.function].name;
    } else if constexpr (std::same_as<P, Scan>) {
      return "Scan{" + text_of(p.length) + (p.reverse ? " steps back, " : " steps, ") + text_of(p.carries) +
             " carried, " + text_of(p.sequences) + " sliced}";
    } else {
      return kName<P> + text_of(p);
    }
  });
}

}  // namespace lamina::internal
