#pragma once

#include <lamina/tensor/schema/boxing.h>
#include <lamina/tensor/schema/registry.h>

#include <concepts>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

/// Adds `lamina::function` to `registry`, with a schema derived from its C++ signature:
///
///     LAMINA_SCHEMA(topk, "input, k, dim=-1, largest");
///
/// `parameters` names each parameter, and their number picks the overload. A last parameter named `**` is an options
/// struct with LAMINA_FIELDS, whose members become keyword arguments. The last parameter, and `std::optional`s, are
/// optional if C++ can leave them out. It cannot skip an argument, so any other is optional only if it states a
/// default.
#define LAMINA_SCHEMA(function, parameters) LAMINA_SCHEMA_NAMED(#function, ::lamina::function, parameters)

/// The same, where the name in C++ is not PyTorch's.
#define LAMINA_SCHEMA_NAMED(name, function, parameters) \
  LAMINA_SCHEMA_OVERLOAD(name, function, parameters, decltype(with_arity(Arity<count_names(parameters)>(), function)))

/// The same, where overloads have equally many parameters. The last argument is the type of a pointer to one.
#define LAMINA_SCHEMA_OVERLOAD(name, function, parameters, ...)                                                    \
  Derived<__VA_ARGS__>::add(registry, name, parameters,                                                            \
                            []<class... Given>(Given&&... given) -> decltype(function(std::declval<Given>()...)) { \
                              return function(std::forward<Given>(given)...);                                      \
                            })

namespace lamina::internal {

/// The number of commas outside brackets, plus one.
consteval size_t count_names(std::string_view parameters) {
  size_t count = 1;
  int depth = 0;
  for (const char letter : parameters) {
    depth += (letter == '[') - (letter == ']');
    count += letter == ',' && depth == 0;
  }
  return count;
}

template <size_t kCount>
struct Arity {};

// Deduction picks from a set of overloads if just one matches. A pack would match them all.
// clang-format off
template <class R, class A> auto with_arity(Arity<1>, R (*f)(A)) -> decltype(f);
template <class R, class A, class B> auto with_arity(Arity<2>, R (*f)(A, B)) -> decltype(f);
template <class R, class A, class B, class C> auto with_arity(Arity<3>, R (*f)(A, B, C)) -> decltype(f);
template <class R, class A, class B, class C, class D> auto with_arity(Arity<4>, R (*f)(A, B, C, D)) -> decltype(f);
template <class R, class A, class B, class C, class D, class E>
auto with_arity(Arity<5>, R (*f)(A, B, C, D, E)) -> decltype(f);
template <class R, class A, class B, class C, class D, class E, class F>
auto with_arity(Arity<6>, R (*f)(A, B, C, D, E, F)) -> decltype(f);
template <class R, class A, class B, class C, class D, class E, class F, class G>
auto with_arity(Arity<7>, R (*f)(A, B, C, D, E, F, G)) -> decltype(f);
// clang-format on

/// What the compiler knows of one C++ parameter.
struct ParameterFacts {
  schema::Type (*type)() = nullptr;
  bool is_std_optional = false;
  /// Only for an options struct: its members' names, and a function that gives their default values as a tuple.
  const char* member_names = nullptr;
  schema::Value (*member_defaults)() = nullptr;
};

/// Calls a function with its first few parameters, leaving the rest to C++.
using PrefixCall = schema::Value (*)(const Argument* arguments);

/// `calls[n]` passes n arguments, or is null if that would not compile.
void add_derived(Registry& registry, std::string_view name, std::string_view parameters,
                 std::initializer_list<ParameterFacts> facts, schema::Type (*result)(),
                 std::initializer_list<PrefixCall> calls);

template <class T>
inline constexpr bool kIsStdOptional = false;
template <class T>
inline constexpr bool kIsStdOptional<std::optional<T>> = true;

template <class T>
constexpr ParameterFacts facts_of() {
  if constexpr (HasFieldList<T>) {
    return {Boxing<T>::type, false, T::lamina_field_names(), [] { return Boxing<T>::box(T{}); }};
  } else {
    return {Boxing<T>::type, kIsStdOptional<T>};
  }
}

/// The value of a C++ parameter. An options struct takes an argument for each member.
template <class T>
T read_parameter(const Argument* argument) {
  if constexpr (HasFieldList<T>) {
    T options{};
    const auto read = [&]<class Member>(Member& member) {
      if (argument->value != nullptr) member = Boxing<Member>::unbox(*argument);
      ++argument;
    };
    std::apply([&](auto&... members) { (read(members), ...); }, fields_of(options));
    return options;
  } else {
    return Boxing<T>::unbox(*argument);
  }
}

template <class Pointer>
class Derived;

template <class Result, class... Parameters>
class Derived<Result (*)(Parameters...)> {
 public:
  /// `Forward` passes any arguments on to the function by name, so it sees default arguments and shorter overloads.
  template <class Forward>
  static void add(Registry& registry, std::string_view name, std::string_view parameters, Forward /*forward*/) {
    [&]<size_t... kCount>(std::index_sequence<kCount...>) {
      add_derived(registry, name, parameters, {facts_of<std::remove_cvref_t<Parameters>>()...}, Boxing<Result>::type,
                  {prefix_call<Forward>(std::make_index_sequence<kCount>())...});
    }(std::make_index_sequence<sizeof...(Parameters) + 1>());
  }

 private:
  template <size_t kIndex>
  using At = std::remove_cvref_t<std::tuple_element_t<kIndex, std::tuple<Parameters...>>>;

  template <class Forward, size_t... kIndex>
  static constexpr PrefixCall prefix_call(std::index_sequence<kIndex...> /*indices*/) {
    if constexpr (requires {
                    { Forward()(std::declval<At<kIndex>>()...) } -> std::same_as<Result>;
                  }) {
      return []([[maybe_unused]] const Argument* arguments) {
        return Boxing<Result>::box(Forward()(read_parameter<At<kIndex>>(arguments + kIndex)...));
      };
    } else {
      return nullptr;
    }
  }
};

}  // namespace lamina::internal
