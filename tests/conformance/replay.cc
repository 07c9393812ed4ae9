#include "conformance/replay.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <lamina/lamina.h>
#include <lamina/transforms/compile/tuning.h>

#include <absl/strings/match.h>
#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace lamina::conformance {
namespace {

using schema::Keyword;
using schema::Schema;
using schema::Value;
using Tensors = std::vector<Tensor>;

bool is_close(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance.atol + tolerance.rtol * std::abs(expected);
}

std::string text_of(double number) { return absl::StrFormat("%.12g", number); }
std::string text_of(int64_t number) { return absl::StrCat(number); }

template <class T, class Agree>
std::optional<std::string> first_difference(const Tensor& actual, const Tensor& expected, Agree agree) {
  const std::vector<T> got = actual.to_vector<T>();
  const std::vector<T> wanted = expected.to_vector<T>();
  const auto [mine, theirs] = std::ranges::mismatch(got, wanted, agree);
  if (mine == got.end()) return std::nullopt;
  return absl::StrCat("has ", text_of(*mine), " at element ", mine - got.begin(), ", not ", text_of(*theirs));
}

std::optional<std::string> difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return absl::StrCat("is ", to_string(Value(actual)), ", not ", to_string(Value(expected)));
  }
  if (!is_floating_point(expected.dtype())) return first_difference<int64_t>(actual, expected, std::equal_to());
  return first_difference<double>(actual, expected, [&](double a, double b) { return is_close(a, b, tolerance); });
}

/// Those of `tensors` for which `mask` has an entry.
Tensors chosen(const Tensors& tensors, const MaybeTensors& mask) {
  Tensors kept;
  for (size_t i = 0; i < mask.size(); ++i) {
    if (mask[i]) kept.push_back(tensors.at(i));
  }
  return kept;
}

Tensors present(const MaybeTensors& tensors) {
  Tensors kept;
  for (const std::optional<Tensor>& x : tensors) {
    if (x) kept.push_back(*x);
  }
  return kept;
}

/// `value` with its floating tensors replaced, depth first, by those from `next` on.
Value with_inputs(const Value& value, Tensors::const_iterator& next) {
  if (value.kind() == schema::Kind::kTensor && is_floating_point(value.as_tensor().dtype())) return *next++;
  if (value.kind() != schema::Kind::kList) return value;
  std::vector<Value> items;
  for (const Value& item : value.items()) items.push_back(with_inputs(item, next));
  return Value::list(std::move(items));
}

/// A corpus lists all operands before all options, and a schema may mix them, as in gather(input, dim, index). So the
/// operands take the names that no option has, in order.
std::vector<Keyword> by_name(const Schema& overload, const std::vector<Value>& operands,
                             const std::vector<Keyword>& options) {
  std::vector<Keyword> keywords = options;
  auto operand = operands.begin();
  for (const schema::Parameter& parameter : overload.parameters()) {
    const bool is_option = std::ranges::count(options, parameter.name, &Keyword::name) > 0;
    if (!is_option && operand != operands.end()) keywords.push_back({parameter.name, *operand++});
  }
  for (; operand != operands.end(); ++operand) keywords.push_back({"(a further operand)", *operand});
  return keywords;
}

/// PyTorch's `return_indices` changes the type of the result, so in C++ it is part of the name.
Case with_cpp_name(Case call) {
  const auto option = std::ranges::find(call.options, "return_indices", &Keyword::name);
  if (option == call.options.end()) return call;
  if (option->value.as_bool()) call.operation += "_with_indices";
  call.options.erase(option);
  return call;
}

/// PyTorch updates running statistics in place, so a corpus lacks the new ones that follow the output in lamina.
bool returns_statistics(const std::string& operation) {
  return operation == "batch_norm" || operation == "instance_norm";
}

Schema overload_for(const Case& expected) {
  std::string problems;
  for (const Schema& overload : schema::lookup(expected.operation)) {
    const auto problem = overload.why_not_callable({}, by_name(overload, expected.operands, expected.options));
    if (!problem) return overload;
    absl::StrAppend(&problems, " ", to_string(overload), ": ", *problem);
  }
  throw std::invalid_argument("no schema suits the call." + problems);
}

class Replay {
 public:
  // The overload is found first, so that an operation or an option that lamina lacks cannot pass for a refusal.
  Replay(const Case& expected, bool compiled)
      : case_(expected),
        compiled_(compiled),
        overload_(overload_for(expected)),
        inputs_(inputs_of(expected.operands)) {}

  std::vector<std::string> run() && {
    if (case_.must_be_refused) {
      const absl::Status status = try_call([&] { return computed([&] { return evaluate(inputs_); }); }).status();
      if (status.ok()) problems_.emplace_back("the call was not refused");
      if (!absl::StrContains(status.message(), case_.reason)) problems_.push_back("it did not say " + case_.reason);
      return std::move(problems_);
    }
    attempt("out", &Replay::check_values);
    if (!problems_.empty()) return std::move(problems_);
    if (case_.vjp) attempt("vjp", &Replay::check_vjp);
    if (case_.jvp) attempt("jvp", &Replay::check_jvp);
    return std::move(problems_);
  }

 private:
  /// The inputs are captured rather than passed, so that an operation which reads values can be compiled too.
  template <class F>
  std::invoke_result_t<F> computed(const F& f) const {
    return compiled_ ? compile(f)() : f();
  }

  void attempt(const char* stage, void (Replay::*check)()) {
    try {
      (this->*check)();
    } catch (const Error& error) {
      problems_.push_back(absl::StrCat(stage, " threw: ", error.what()));
    }
  }

  Tensors evaluate(const Tensors& inputs) const {
    auto next = inputs.begin();
    const Value operands = with_inputs(Value::list(case_.operands), next);
    Tensors results = overload_.call({}, by_name(overload_, operands.items(), case_.options)).tensors();
    if (returns_statistics(case_.operation)) results.resize(1);
    for (size_t i = 0; i < std::min(results.size(), case_.take_abs.size()); ++i) {
      if (case_.take_abs[i]) results[i] = abs(results[i]);
    }
    return results;
  }

  /// The call as a function from the inputs that `varied` picks to the results that `observed` picks.
  auto restricted(const MaybeTensors& varied, const MaybeTensors& observed) const {
    return [this, &varied, &observed](const Tensors& values) {
      Tensors inputs = inputs_;
      auto next = values.begin();
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (varied[i]) inputs[i] = *next++;
      }
      return chosen(evaluate(inputs), observed);
    };
  }

  void check_values() {
    compare("out", computed([&] { return evaluate(inputs_); }), case_.results);
  }

  void check_vjp() {
    const auto& [cotangents, gradients] = *case_.vjp;
    const auto [results, pulled] = computed([&] {
      const auto [values, pullback] = vjp(restricted(gradients, cotangents), chosen(inputs_, gradients));
      return std::pair(values, std::get<0>(pullback(present(cotangents))));
    });
    compare("out under vjp", results, chosen(case_.results, cotangents));
    compare("vjp", pulled, present(gradients));
  }

  void check_jvp() {
    const auto& [tangents, expected] = *case_.jvp;
    const auto [results, pushed] = computed([&] {
      return jvp(restricted(tangents, expected), std::make_tuple(chosen(inputs_, tangents)),
                 std::make_tuple(present(tangents)));
    });
    compare("out under jvp", results, chosen(case_.results, expected));
    compare("jvp", pushed, present(expected));
  }

  void compare(const char* what, const Tensors& actual, const Tensors& expected) {
    if (actual.size() != expected.size()) {
      problems_.push_back(absl::StrCat(what, " has ", actual.size(), " tensors, not ", expected.size()));
      return;
    }
    for (size_t i = 0; i < actual.size(); ++i) {
      const std::optional<std::string> found = difference(actual[i], expected[i], case_.tolerance);
      if (found) problems_.push_back(absl::StrCat(what, "[", i, "] ", *found));
    }
  }

  const Case& case_;
  bool compiled_;
  Schema overload_;
  Tensors inputs_;
  std::vector<std::string> problems_;
};

}  // namespace

std::vector<std::string> replay(const Case& expected) {
  try {
    const Case call = with_cpp_name(expected);
    std::vector<std::string> problems = Replay(call, /*compiled=*/false).run();
    if (!problems.empty()) return problems;
    for (const bool forced : {false, true}) {
      const internal::ScopedValue tuning(internal::optimize_regardless_of_cost, forced);
      for (const std::string& problem : Replay(call, /*compiled=*/true).run())
        problems.push_back("compiled, " + problem);
    }
    return problems;
  } catch (const std::exception& error) {
    return {error.what()};
  }
}

}  // namespace lamina::conformance
