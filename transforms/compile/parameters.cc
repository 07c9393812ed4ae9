#include <absl/strings/escaping.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/compile/parameters.h>
#include <lamina/transforms/tree/tree_traits.h>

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
  } else if constexpr (kInitializable<T, AnyMember, 5>) {
    const auto& [a, b, c, d, e, f] = value;
    return std::tie(a, b, c, d, e, f);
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

template <class T>
void append_value(const T& value, std::string& key) {
  if constexpr (std::is_scalar_v<T>) {
    append_bytes(value, key);
  } else if constexpr (requires { value.begin(); }) {
    append_bytes(static_cast<uint32_t>(value.size()), key);
    for (const auto& item : value) append_value(item, key);
  } else if constexpr (std::same_as<T, Opaque>) {
    append_bytes(static_cast<const void*>(value.body.get()), key);
  } else {
    std::apply([&](const auto&... member) { (append_value(member, key), ...); }, members_of(value));
  }
}

template <class T>
std::string text_of(const T& value) {
  std::string list;
  [[maybe_unused]] const auto add = [&](const auto& item) { list += (list.empty() ? "" : ", ") + text_of(item); };
  if constexpr (std::same_as<T, bool>) {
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

std::string describe(Primitive primitive) {
  return primitive.visit([]<class P>(const P& p) -> std::string {
    if constexpr (std::same_as<P, Unary> || std::same_as<P, Binary>) {
      return P::kRows[p.function].name;
    } else if constexpr (std::same_as<P, Opaque>) {
      return p.body->name();
    } else {
      return kName<P> + text_of(p);
    }
  });
}

}  // namespace lamina::internal
