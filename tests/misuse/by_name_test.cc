// Calls every operation by name with bad arguments. The only outcomes are a result, or an Error that names the
// operation.
//
// LAMINA_MISUSE_CALLS sets the calls for each overload, and LAMINA_MISUSE_SEED gives other ones. To find the call that
// crashes or hangs, set LAMINA_MISUSE_TRACE, which prints each before it runs.
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "misuse/drawer.h"
#include "misuse/valid_calls.h"

namespace lamina::test {
namespace {

using Tensors = std::vector<Tensor>;

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

/// Whether `message` starts with the operation's name in its schema or in C++.
bool names(const std::string& message, const std::string& operation) {
  const std::string in_cpp = operation == "std" ? "stddev" : absl::StrReplaceAll(operation, {{".", "::"}});
  return message.starts_with(operation + ": ") || message.starts_with(in_cpp + ": ");
}

/// Reads every element, so that a sanitizer sees a view that strays from its memory.
void read_all(const Tensors& results) {
  for (const Tensor& x : results) {
    if (x.device() == kCpu && x.numel() < 10'000)
      (is_complex(x.dtype()) ? view_as_real(flatten(x)) : x).to_vector<double>();
  }
}

/// Tries calls of one overload, and keeps those that succeed as the starting points of others.
class Trial {
 public:
  explicit Trial(const schema::Schema& overload)
      : overload_(overload), drawer_(overload, setting("LAMINA_MISUSE_SEED", "")) {}

  void run(int64_t calls) {
    for (Arguments arguments : known_valid_calls(overload_.name())) {
      arguments.resize(overload_.parameters().size());
      ASSERT_TRUE(attempt(arguments)) << describe(arguments);
    }
    for (int i = 0; i < 2000 && valid_.size() < 3; ++i) attempt(drawer_.tame_call());
    ASSERT_FALSE(valid_.empty()) << "add a call of " << overload_ << " to valid_calls.cc";

    int64_t accepted = 0;
    refused_by_schema_ = 0;
    for (int64_t i = 0; i < calls && !testing::Test::HasFailure(); ++i) accepted += attempt(next_call()) ? 1 : 0;
    if (testing::Test::HasFailure()) return;
    EXPECT_GT(accepted, calls / 20) << "too few calls get past the checks of " << overload_;
    EXPECT_LT(refused_by_schema_, calls / 2) << "too few calls reach " << overload_;
  }

 private:
  Arguments next_call() {
    if (drawer_.one_in(8)) return drawer_.wild_call();
    if (drawer_.one_in(8)) return drawer_.tame_call();
    const Arguments arguments = drawer_.mutated(valid_[drawer_.below(valid_.size())]);
    return drawer_.one_in(3) ? drawer_.mutated(arguments) : arguments;
  }

  Tensors call(const Arguments& arguments) const {
    std::vector<schema::Keyword> keywords;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i]) keywords.push_back({overload_.parameters()[i].name, *arguments[i]});
    }
    return overload_.call({}, keywords).tensors();
  }

  std::string describe(const Arguments& arguments) const {
    std::string text = overload_.name();
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i]) text += " " + overload_.parameters()[i].name + "=" + to_string(*arguments[i]);
    }
    return text;
  }

  /// Whether the call gave a result.
  bool attempt(Arguments arguments) {
    const bool on_meta = move_to_one_device(arguments);
    if (trace_) std::cerr << describe(arguments) << '\n';
    try {
      read_all(call(arguments));
    } catch (const Error& error) {
      const std::string message = error.what();
      EXPECT_TRUE(names(message, overload_.name())) << describe(arguments) << " says " << message;
      refused_by_schema_ += message.find(": argument '") != std::string::npos ? 1 : 0;
      drawer_.learn_words(message);
      return false;
    } catch (const std::exception& error) {
      ADD_FAILURE() << describe(arguments) << " throws " << error.what();
      return false;
    }
    // Calls on the meta device reach no kernel, so they must not crowd out the others.
    if (!on_meta || drawer_.one_in(8)) valid_.push_back(arguments);
    if (drawer_.one_in(2)) attempt_transformed(arguments, drawer_.below(arguments.size()));
    return true;
  }

  /// A strange call that succeeds reaches the rules with shapes that no other test gives them.
  void attempt_transformed(const Arguments& arguments, int64_t position) {
    if (!arguments[position] || arguments[position]->kind() != schema::Kind::kTensor) return;
    const Tensor x = arguments[position]->as_tensor();
    const auto f = [&](const Tensor& given) {
      Arguments changed = arguments;
      changed[position] = given;
      return call(changed);
    };
    const int64_t transform = drawer_.below(is_floating_point(x.dtype()) ? 4 : 2);
    if (trace_) std::cerr << "  under transform " << transform << " of argument " << position << '\n';
    try {
      if (transform == 0) read_all(vmap(f, {.randomness = kDifferent})(stack({x, x})));
      if (transform == 1) read_all(compile(f)(x));
      if (transform == 2) read_all(jvp(f, std::make_tuple(x), std::make_tuple(x)).second);
      if (transform == 3) {
        const auto [y, pullback] = vjp(f, x);
        read_all({std::get<0>(pullback(tree_map(ones_like, y)))});
      }
    } catch (const Error& error) {
      if (trace_) std::cerr << "  refused: " << error.what() << '\n';
    } catch (const std::exception& error) {
      ADD_FAILURE() << describe(arguments) << " under transform " << transform << " throws " << error.what();
    }
  }

  const schema::Schema& overload_;
  Drawer drawer_;
  std::vector<Arguments> valid_;
  int64_t refused_by_schema_ = 0;
  bool trace_ = !setting("LAMINA_MISUSE_TRACE", "").empty();
};

class ByName : public testing::TestWithParam<std::string> {};

TEST_P(ByName, GivesAResultOrAnErrorThatNamesIt) {
  const int64_t calls = std::stoll(setting("LAMINA_MISUSE_CALLS", "200"));
  for (const schema::Schema& overload : schema::lookup(GetParam())) Trial(overload).run(calls);
}

INSTANTIATE_TEST_SUITE_P(, ByName, testing::ValuesIn(schema::operations()),
                         [](const auto& info) { return absl::StrReplaceAll(info.param, {{".", "_"}}); });

}  // namespace
}  // namespace lamina::test
