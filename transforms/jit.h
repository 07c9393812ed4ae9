#pragma once

#include <lamina/transforms/call/wrapped.h>
#include <lamina/transforms/compiler/tuning.h>
#include <lamina/transforms/tree/comparable.h>
#include <lamina/transforms/tree/flat_tree.h>
#include <lamina/transforms/tree/outline.h>

#include <absl/functional/function_ref.h>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <utility>

namespace lamina {

namespace internal {

class StagedCall;
struct StagedProgram;

/// Runs `body` once, on stand-ins for the tensors of `arguments`. It leaves those, and the result's, undefined.
std::shared_ptr<const StagedCall> stage_call(Tuning tuning, std::span<const WholeTree> arguments,
                                             absl::FunctionRef<FlatTree()> body);

const StagedProgram& program_of(const StagedCall& staged);

/// Checks `arguments` against the examples, and writes what the function gives to the leaves of `result`.
void run_staged(const StagedCall& staged, std::span<const WholeTree> arguments, const FlatTree& result);

[[noreturn]] void fail_other_value(size_t position);

/// A parameter that is a number. It notes whether converting changed it, so that 2.5 does not pass for an example of 2.
template <class T>
struct NumberParameter {
  template <std::convertible_to<T> Given>
  NumberParameter(const Given& given) : value(static_cast<T>(given)) {
    if constexpr (std::is_arithmetic_v<Given>)
      is_exact = !std::islessgreater(static_cast<long double>(given), static_cast<long double>(value));
  }

  T value;
  bool is_exact = true;
};

template <class T>
using JitParameter = std::conditional_t<std::is_arithmetic_v<T>, NumberParameter<T>, T>;

template <class T>
const T& given_value(const T& argument, size_t /*position*/) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it lasts for the whole call.
}

template <class T>
const T& given_value(const NumberParameter<T>& argument, size_t position) {
  if (!argument.is_exact) fail_other_value(position);
  return argument.value;
}

/// A function that has been staged for arguments like its examples.
template <class Result, class... Args>
class Jitted {
  struct Nothing {};

  template <class T>
  using Kept = std::conditional_t<ComparedByCopy<T>, T, Nothing>;

  /// All of a call but its tensors.
  struct Skeleton {
    std::tuple<Kept<Args>...> arguments;
    std::optional<std::conditional_t<std::is_void_v<Result>, Nothing, Result>> result{};
  };

 public:
  template <class F>
  Jitted(Tuning tuning, F& f, const Args&... examples) : mapped_rank_(mapped_rank(f)) {
    auto skeleton = std::make_shared<Skeleton>(Skeleton{{kept(examples)...}});
    const auto stage_on = [&](const Args&... copies) {
      staged_ = stage_call(tuning, trees_of(copies...), [&] {
        if constexpr (std::is_void_v<Result>) {
          f(copies...);
          return FlatTree::of(skeleton->result.emplace());
        } else {
          return FlatTree::of(skeleton->result.emplace(f(copies...)));
        }
      });
    };
    std::tuple<std::conditional_t<Tree<Args>, Args, const Args&>...> held(examples...);
    std::apply(stage_on, held);
    skeleton_ = std::move(skeleton);
  }

  Result operator()(const JitParameter<Args>&... args) const {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      (check_kept(std::get<kIndex>(skeleton_->arguments), given_value(args, kIndex), kIndex), ...);
      auto result = skeleton_->result.value();
      run_staged(*staged_, trees_of(given_value(args, kIndex)...), FlatTree::of(result));
      if constexpr (!std::is_void_v<Result>) return result;
    }(std::index_sequence_for<Args...>());
  }

  // A move copies, so that one which has been moved from still works.
  Jitted(const Jitted&) = default;
  Jitted(Jitted&& other) noexcept : Jitted(std::as_const(other)) {}  // NOLINT(performance-move-constructor-init)
  Jitted& operator=(const Jitted&) = default;
  ~Jitted() = default;

  friend const StagedProgram& program_of(const Jitted& jitted) { return program_of(*jitted.staged_); }
  friend int mapped_rank(const Jitted& jitted) { return jitted.mapped_rank_; }

 private:
  template <class T>
  static Kept<T> kept([[maybe_unused]] const T& example) {
    if constexpr (ComparedByCopy<T>) {
      return example;
    } else {
      return {};
    }
  }

  template <class T>
  static void check_kept([[maybe_unused]] const Kept<T>& example, [[maybe_unused]] const T& given,
                         [[maybe_unused]] size_t position) {
    if constexpr (ComparedByCopy<T>) {
      if (!(given == example)) fail_other_value(position);
    }
  }

  static std::array<WholeTree, sizeof...(Args)> trees_of(const Args&... args) {
    return {(ComparedByCopy<Args> ? WholeTree() : WholeTree::of(args))...};
  }

  std::shared_ptr<const Skeleton> skeleton_;
  std::shared_ptr<const StagedCall> staged_;
  int mapped_rank_;
};

template <class F, class... Args>
consteval bool can_jit() {
  if constexpr (!(((contains_tensor<Args>() && !Tree<Args>) || has_whole_spelling<Args>() || ComparedByCopy<Args>) &&
                  ...)) {
    static_assert(kNever<F>,
                  "lamina: jit must compare all but the tensors of each argument with its example, and cannot. Give a "
                  "class LAMINA_FIELDS or ==, pass a value rather than a pointer, or capture it.");
  } else if constexpr (can_transform<F, const Args&...>()) {
    using Result = ResultOf<F, const Args&...>;
    constexpr bool kCanCopy = std::is_void_v<Result> || std::is_copy_constructible_v<Result>;
    static_assert(kCanCopy, "lamina: the result of a function under jit must be copyable.");
    return kCanCopy;
  }
  return false;
}

/// `jit`, with the passes tuned.
template <class F, class... Args>
auto jit_with(Tuning tuning, F f, const Args&... examples) {
  if constexpr (!can_jit<F, std::decay_t<const Args>...>()) {
    return Refused();
  } else {
    return Jitted<ResultOf<F, const std::decay_t<const Args>&...>, std::decay_t<const Args>...>(tuning, f, examples...);
  }
}

}  // namespace internal

/// `f` as a program, for arguments with the shapes, dtypes, structure and plain values of `examples`. It runs `f` here,
/// on tensors without values, and never again: what `f` captures keeps the value that it has now.
///
/// The result can be copied, called from many threads at once, and transformed like any function.
template <class F = internal::TensorFunction, class... Args>
auto jit(F f, const Args&... examples) {
  return internal::jit_with({.code = internal::Code::kNative}, std::move(f), examples...);
}

}  // namespace lamina
