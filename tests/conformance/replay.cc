#include "conformance/replay.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <lamina/lamina.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/tracer.h>

#include <absl/strings/match.h>
#include <algorithm>
#include <cmath>
#include <complex>
#include <stdexcept>

#include "support/machine_code.h"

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
std::string text_of(std::complex<double> z) { return absl::StrFormat("%.12g%+.12gj", z.real(), z.imag()); }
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
  if (is_complex(expected.dtype())) {
    return first_difference<std::complex<double>>(actual, expected, [&](auto a, auto b) {
      return std::abs(a - b) <= tolerance.atol + tolerance.rtol * std::abs(b) ||
             (is_close(a.real(), b.real(), tolerance) && is_close(a.imag(), b.imag(), tolerance));
    });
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

/// `value` with its tensors replaced, depth first, by those from `next` on.
Value with_inputs(const Value& value, Tensors::const_iterator& next) {
  if (value.kind() == schema::Kind::kTensor) return *next++;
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

/// How a case is run.
struct Mode {
  enum Kind : uint8_t { kEager, kCompiled, kJitOutside, kJitInside };

  const char* name;
  Kind kind;
  internal::Tuning tuning{};
};

constexpr std::array<Mode, 5> kOptimizedModes = {{
    {"compiled", Mode::kCompiled},
    {"compiled with every pass", Mode::kCompiled, {.ignores_cost = true}},
    {"under jit", Mode::kJitOutside},
    {"under jit with every pass", Mode::kJitOutside, {.ignores_cost = true}},
    {"with jit innermost", Mode::kJitInside},
}};

using Function = std::function<Tensors(const Tensors&)>;

/// `f(tensors)` under `jit`. An operation whose shapes depend on values gets those captured instead: first the tensors
/// that are not floating, and then all.
Tensors through_jit(internal::Tuning tuning, const Function& f, const Tensors& tensors) {
  const auto passing = [&](auto is_passed) {
    Tensors passed;
    std::ranges::copy_if(tensors, std::back_inserter(passed), is_passed);
    const Function on_passed = [&](const Tensors& some) {
      Tensors all = tensors;
      for (auto next = some.begin(); Tensor & x : all) x = is_passed(x) ? *next++ : x;
      return f(all);
    };
    return internal::jit_with(test::with_machine_code(tuning), on_passed, passed)(passed);
  };
  try {
    return passing([](const Tensor& /*x*/) { return true; });
  } catch (const internal::UnreadableValue&) {
    try {
      return passing([](const Tensor& x) { return internal::is_inexact(x.dtype()); });
    } catch (const internal::UnreadableValue&) {
      return passing([](const Tensor& x) { return is_functorch_tensor(x); });
    }
  }
}

class Replay {
 public:
  // The overload is found first, so that an operation or an option that lamina lacks cannot pass for a refusal.
  Replay(const Case& expected, const Mode& mode)
      : case_(expected), mode_(mode), overload_(overload_for(expected)), tensors_(tensors_of(expected.operands)) {}

  std::vector<std::string> run() && {
    if (case_.must_be_refused) {
      const absl::Status status = try_call([&] { return values(); }).status();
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
  /// `f(tensors_)`. `compile` gets them captured rather than passed, so that an operation can read values.
  Tensors outermost(const Function& f) const {
    if (mode_.kind == Mode::kCompiled)
      return internal::call_compiled(mode_.tuning, nullptr, [&] { return f(tensors_); });
    return mode_.kind == Mode::kJitOutside ? through_jit(mode_.tuning, f, tensors_) : f(tensors_);
  }

  Tensors innermost(const Tensors& tensors) const {
    const Function f = std::bind_front(&Replay::evaluate, this);
    return mode_.kind == Mode::kJitInside ? through_jit(mode_.tuning, f, tensors) : f(tensors);
  }

  Tensors values() const { return outermost(std::bind_front(&Replay::innermost, this)); }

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

  /// The call as a function from the floating `tensors` that `varied` picks to the results that `observed` picks.
  Function restricted(const Tensors& tensors, const MaybeTensors& varied, const MaybeTensors& observed) const {
    return [this, &tensors, &varied, &observed](const Tensors& values) {
      Tensors all = tensors;
      auto next = values.begin();
      for (auto is_varied = varied.begin(); Tensor & x : all) {
        if (internal::is_inexact(x.dtype()) && *is_varied++) x = *next++;
      }
      return chosen(innermost(all), observed);
    };
  }

  void check_values() { compare("out", values(), case_.results); }

  void check_vjp() {
    const Derivative& vjp_case = *case_.vjp;
    const Tensors all = outermost([&](const Tensors& tensors) {
      const auto& [cotangents, gradients] = vjp_case;
      const auto [values, pullback] =
          vjp(restricted(tensors, gradients, cotangents), chosen(floating(tensors), gradients));
      return internal::concatenated(values, std::get<0>(pullback(present(cotangents))));
    });
    const auto& [cotangents, gradients] = vjp_case;
    compare("out and vjp", all, internal::concatenated(chosen(case_.results, cotangents), present(gradients)));
  }

  void check_jvp() {
    const Derivative& jvp_case = *case_.jvp;
    const Tensors all = outermost([&](const Tensors& tensors) {
      const auto& [tangents, expected] = jvp_case;
      const auto [values, pushed] =
          jvp(restricted(tensors, tangents, expected), std::make_tuple(chosen(floating(tensors), tangents)),
              std::make_tuple(present(tangents)));
      return internal::concatenated(values, pushed);
    });
    const auto& [tangents, expected] = jvp_case;
    compare("out and jvp", all, internal::concatenated(chosen(case_.results, expected), present(expected)));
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
  Mode mode_;
  Schema overload_;
  Tensors tensors_;
  std::vector<std::string> problems_;
};

}  // namespace

std::vector<std::string> replay(const Case& expected) {
  try {
    const Case call = with_cpp_name(expected);
    std::vector<std::string> problems = Replay(call, {"eager", Mode::kEager}).run();
    if (!problems.empty()) return problems;
    for (const Mode& mode : kOptimizedModes) {
      for (const std::string& problem : Replay(call, mode).run())
        problems.push_back(absl::StrCat(mode.name, ", ", problem));
    }
    return problems;
  } catch (const std::exception& error) {
    return {error.what()};
  }
}

}  // namespace lamina::conformance
