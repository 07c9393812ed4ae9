#pragma once

#include <lamina/tensor/schema/boxing.h>

#include <array>
#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

// Turns a C++ signature into a schema.
namespace lamina::internal {

/// What the compiler knows of one C++ parameter.
struct ParameterFacts {
  schema::Type (*type)() = nullptr;
  bool is_std_optional = false;
  /// Only for an options struct: its members' names, and a function that gives their default values as a tuple.
  const char* member_names = nullptr;
  schema::Value (*member_defaults)() = nullptr;
};

/// Calls `function` with its first few parameters, leaving the rest to C++.
using PrefixCall = schema::Value (*)(const void* function, const Argument* arguments);

/// What the compiler knows of a function.
struct SignatureFacts {
  std::span<const ParameterFacts> parameters;
  schema::Type (*result)();
  /// `calls[n]` passes n arguments, or is null if that would not compile.
  std::span<const PrefixCall> calls;
};

/// A schema that runs `function`, whose parameters are named by the text `parameters`.
schema::Schema derive_schema(const std::string& name, std::string_view parameters, const SignatureFacts& signature,
                             std::shared_ptr<const void> function);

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

template <class Pointer, class Function>
class Signature;

/// Describes a `Function` object that can be called like the pointer, and perhaps with fewer arguments.
template <class Result, class... Parameters, class Function>
class Signature<Result (*)(Parameters...), Function> {
 public:
  static SignatureFacts facts() { return facts(std::make_index_sequence<sizeof...(Parameters) + 1>()); }

 private:
  template <size_t kIndex>
  using At = std::remove_cvref_t<std::tuple_element_t<kIndex, std::tuple<Parameters...>>>;

  template <size_t... kCount>
  static SignatureFacts facts(std::index_sequence<kCount...> /*counts*/) {
    static constexpr std::array<ParameterFacts, sizeof...(Parameters)> kParameters{
        facts_of<std::remove_cvref_t<Parameters>>()...};
    static constexpr std::array kCalls{prefix_call(std::make_index_sequence<kCount>())...};
    return {kParameters, BoxingOf<Result>::type, kCalls};
  }

  template <size_t... kIndex>
  static constexpr PrefixCall prefix_call(std::index_sequence<kIndex...> /*indices*/) {
    if constexpr (requires(const Function& function) {
                    { function(std::declval<At<kIndex>>()...) } -> std::same_as<Result>;
                  }) {
      return [](const void* function, [[maybe_unused]] const Argument* arguments) {
        const Function& typed = *static_cast<const Function*>(function);
        return BoxingOf<Result>::box(typed(read_parameter<At<kIndex>>(arguments + kIndex)...));
      };
    } else {
      return nullptr;
    }
  }
};

}  // namespace lamina::internal
