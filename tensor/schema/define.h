#pragma once

#include <lamina/tensor/schema/schema.h>
#include <lamina/tensor/schema/signature.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace lamina::internal {

/// `Type` is the function type of `F`, or void if it has many.
template <class F>
struct DeducedSignature {
  using Type = void;
};

template <class Declared>
std::type_identity<Declared> declared_by(const std::function<Declared>& function);

template <class F>
  requires requires(F f) { std::function(f); }
struct DeducedSignature<F> {
  using Type = decltype(declared_by(std::function(std::declval<F>())))::type;
};

schema::Schema define_operation(const std::string& name, std::string_view parameters, const SignatureFacts& signature,
                                std::shared_ptr<const void> function);

template <class Result, class... Parameters>
schema::Schema define_function(const std::string& name, std::string_view parameters,
                               std::function<Result(Parameters...)> function) {
  using Function = decltype(function);
  static_assert(!std::is_void_v<Result>, "lamina: an operation with a schema must return a value.");
  static_assert(std::is_invocable_v<Function, std::remove_cvref_t<Parameters>...>,
                "lamina: an operation with a schema must take its arguments by value or by const reference.");
  return define_operation(name, parameters, Signature<Result (*)(Parameters...), Function>::facts(),
                          function ? std::make_shared<const Function>(std::move(function)) : nullptr);
}

}  // namespace lamina::internal

namespace lamina::schema {

/// Makes `function` an operation that `call`, `lookup` and `operations` find, for the rest of the process:
///
///     schema::define("my.scaled", "x, scale=1.0", [](const Tensor& x, double scale) { return x * scale; });
///
/// `parameters` gives names and defaults. Types come from the C++ signature, which a generic or overloaded function
/// must state: `define<Tensor(Tensor, double)>(...)`. A name that is taken is an error. Threads can define and call
/// operations at once, and they share one copy of `function`.
template <class Declared = void, class F = std::add_pointer_t<Declared>>
Schema define(const std::string& name, std::string_view parameters, F function) {
  using Chosen = std::conditional_t<std::is_void_v<Declared>, typename internal::DeducedSignature<F>::Type, Declared>;
  static_assert(std::is_function_v<Chosen>,
                "lamina: define cannot deduce this signature. State it, as in define<Tensor(Tensor, double)>(...).");
  if constexpr (std::is_function_v<Chosen>) {
    return internal::define_function(name, parameters, std::function<Chosen>(std::move(function)));
  } else {
    std::abort();  // The assertion has failed, and there is nothing to compile.
  }
}

}  // namespace lamina::schema
