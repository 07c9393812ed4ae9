#pragma once

#include <lamina/tensor/schema/registry.h>
#include <lamina/tensor/schema/signature.h>

#include <cstdint>
#include <string_view>
#include <utility>

/// Adds `lamina::function` to `registry`, with a schema derived from its C++ signature:
///
///     LAMINA_SCHEMA(diff, "input, n=1, dim");
///
/// `parameters` names each parameter, and their number picks the overload. A last parameter named `**` is an options
/// struct with LAMINA_FIELDS, whose members become keyword arguments. The last parameter, and `std::optional`s, are
/// optional if C++ can leave them out. It cannot skip an argument, so any other is optional only if it states a
/// default.
#define LAMINA_SCHEMA(function, parameters) LAMINA_SCHEMA_NAMED(#function, ::lamina::function, parameters)

/// The same, where the name in C++ is not PyTorch's.
#define LAMINA_SCHEMA_NAMED(name, function, parameters) \
  LAMINA_SCHEMA_OVERLOAD(name, function, parameters, decltype(with_arity(Arity<count_names(parameters)>(), function)))

/// The same, where overloads have equally many parameters or one is a template. The last argument is the type of a
/// pointer to the function.
#define LAMINA_SCHEMA_OVERLOAD(name, function, parameters, ...)                                                   \
  add_derived<__VA_ARGS__>(registry, name, parameters,                                                            \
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

/// `Forward` passes any arguments on to the function by name, so it sees default arguments and shorter overloads.
template <class Pointer, class Forward>
void add_derived(Registry& registry, std::string_view name, std::string_view parameters, Forward /*forward*/) {
  static constexpr Forward kForward;
  registry.add(name, parameters, Signature<Pointer, Forward>::facts(), &kForward);
}

}  // namespace lamina::internal
