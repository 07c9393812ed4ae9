// Holds every row in float32, with its first and second derivatives, against float64 at the same arguments, which are
// moved far from where the rows draw them. An error is allowed if it is a small multiple of what rounding the arguments
// or the result would cause.
#include <cfloat>
#include <cmath>
#include <optional>

#include "support/checks.h"
#include "sweep/subject.h"

namespace lamina::test {
namespace {

/// A value x that a row draws becomes `offset + scale * x`.
struct Regime {
  double offset;
  double scale;
};

constexpr Regime kRegimes[] = {
    // As drawn, and in the tails: where 1 + exp(-x) rounds to 1, and where exp(x) or its square leaves the range.
    {0, 1},
    {6, 1},
    {-6, 1},
    {17, 1},
    {-17, 1},
    {50, 1},
    {-50, 1},
    {85, 1},
    {-85, 1},
    {110, 1},
    {-110, 1},
    // A small spread around a large offset, and beside the ends of a domain.
    {1e3, 1},
    {-1e5, 1},
    {1, 1e-4},
    {-1, 1e-4},
    // Scales at which one term drowns the rest, or a fourth power, a cube or a square leaves the range.
    {0, 10},
    {0, 50},
    {0, 1e4},
    {0, 1e10},
    {0, 1e15},
    {0, 1e20},
    {0, 1e30},
    {0, 1e-4},
    {0, 1e-10},
    {0, 1e-15},
    {0, 1e-23},
    {0, 1e-30}};

/// How many times the unavoidable error is allowed.
constexpr double kSlack = 32;

/// Where a second derivative may be infinite or NaN, since the square of the scale is out of range.
bool is_extreme(const Regime& regime) { return regime.scale > 1e19 || regime.scale < 1e-19; }

/// Rows of which less is asked, and why. A name stands for all its rows, or with a number for one.
struct Concession {
  std::vector<std::string> names;
  double largest_scale = INFINITY;
  double largest_offset = INFINITY;
  double smallest_scale = 0;
  /// Whether, at an offset, a derivative may be NaN or off by 1e-3, as the manual says of values that lie close.
  bool has_close_values = false;
  /// The least size that errors are measured against.
  double least_size = 0;
};

const std::vector<Concession> kConcessions = {
    // A function of the row's own is run, whose rounding is not that of an operation.
    {.names = {"cond", "while_loop", "scan", "custom_op", "newton", "fixed_point", "strong_zeros"},
     .largest_scale = 1,
     .largest_offset = 0,
     .smallest_scale = 1},
    // They are defined through products of two or more arguments, which must be in range themselves.
    {.names = {"rnn_tanh_cell", "gru_cell", "lstm_cell", "rnn", "batch_norm_0", "binary_cross_entropy_0",
               "linalg_lstsq_0"},
     .largest_scale = 1e10,
     .smallest_scale = 1e-10},
    // The row itself multiplies two factors, and rounds the product off the matrices of rank two.
    {.names = {"linalg_pinv_2", "linalg_lstsq_1"}, .largest_scale = 1e4, .largest_offset = 17, .smallest_scale = 1e-4},
    // Scores must be in range, and an offset that all keys share cancels only in the softmax, after the scores have
    // been rounded.
    {.names = {"scaled_dot_product_attention", "multi_head_attention"}, .largest_scale = 1e4, .largest_offset = 17},
    // The slope of a weighted mean by a weight is a difference, which is zero if all examples have one class.
    {.names = {"cross_entropy_3", "nll_loss_1"},
     .largest_scale = 1,
     .largest_offset = 6,
     .smallest_scale = 1,
     .least_size = 1},
    // Positions are measured from a corner, so one near the centre is rounded as 1 is. Taps can read the same pixel.
    {.names = {"grid_sample"}, .largest_scale = 1e4, .smallest_scale = 1e-4, .least_size = 1},
    // An offset dwarfs the gaps between the smaller values.
    {.names = {"linalg_eigh", "complex_eigh", "linalg_eigvalsh", "linalg_svd"}, .has_close_values = true}};

Concession concession_for(const std::string& row) {
  const std::string operation = row.substr(0, row.rfind('_'));
  for (const Concession& concession : kConcessions) {
    if (std::ranges::count(concession.names, row) + std::ranges::count(concession.names, operation) > 0)
      return concession;
  }
  return {};
}

using Results = std::vector<Numbers>;

/// The results of `f`, or nothing if it refuses, which is never silently wrong.
std::optional<Results> results_of(const Function& f, const Tensors& arguments) {
  const absl::StatusOr<Tensors> tensors = try_call(f, arguments);
  if (!tensors.ok()) return std::nullopt;
  Results results;
  for (const Tensor& y : *tensors) results.push_back(values_of(y));
  return results;
}

bool fit_float32(const Results& results) {
  const auto fits = [](double value) { return std::abs(value) < FLT_MAX / kSlack; };
  return std::ranges::all_of(results, [&](const Numbers& values) { return std::ranges::all_of(values, fits); });
}

/// Infinite if either holds a NaN.
double largest_difference(const Numbers& a, const Numbers& b) {
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(a[i] - b[i]);
    largest = std::isnan(difference) ? INFINITY : std::max(largest, difference);
  }
  return largest;
}

class RoundingSweep : public testing::TestWithParam<NamedRow> {
 protected:
  /// Holds each of `subjects`, which are of rising order, until one has a result that float32 cannot hold.
  void check(const std::vector<std::pair<const char*, Subject>>& subjects, const Subset& moved, const Regime& regime) {
    Tensors point = drawn(GetParam().row->inputs, {});
    for (const size_t i : moved) point[i] = (regime.offset + regime.scale * point[i]);
    const bool values_are_close = concession_.has_close_values && regime.offset != 0;
    for (const auto& [name, subject] : subjects) {
      const Tensors narrow = converted(drawn(subject.inputs, point), kFloat32);
      const Tensors wide = converted(narrow, kFloat64);
      const std::optional<Results> expected = results_of(subject.f, wide);
      if (!expected || !fit_float32(*expected)) return;
      const std::optional<Results> actual = results_of(subject.f, narrow);
      if (!actual) return;
      const bool is_second = std::string_view(name).find(" of ") != std::string_view::npos;
      if (!fit_float32(*actual) && (values_are_close || (is_second && is_extreme(regime)))) continue;
      ++compared_;
      ASSERT_TRUE(
          is_within_rounding(*actual, *expected, subject.f, wide, values_are_close ? 1e-3 / kSlack : FLT_EPSILON))
          << " in " << name << ", with arguments " << testing::PrintToString(moved) << " at " << regime.offset << " + "
          << regime.scale << " x";
    }
  }

  int compared_ = 0;
  Concession concession_ = concession_for(GetParam().name);

 private:
  /// `arguments`, and a draw for each further one of `inputs`.
  Tensors drawn(const std::vector<Input>& inputs, Tensors arguments) {
    while (arguments.size() < inputs.size()) arguments.push_back(draw(sampler_, inputs[arguments.size()]));
    return arguments;
  }

  Tensors nudged(Tensors arguments) {
    for (Tensor& x : arguments) {
      if (is_floating(x)) x = x * sampler_.uniform(x.shape(), kFloat64, 1 - FLT_EPSILON, 1 + FLT_EPSILON);
    }
    return arguments;
  }

  /// The condition number is estimated, only where it is needed, from what random nudges of the arguments do.
  testing::AssertionResult is_within_rounding(const Results& actual, const Results& expected, const Function& f,
                                              const Tensors& arguments, double precision) {
    constexpr int kMostNudges = 32;
    for (size_t i = 0; i < expected.size(); ++i) {
      const double error = largest_difference(actual[i], expected[i]);
      const double size = largest_difference(expected[i], Numbers(expected[i].size()));
      double unavoidable = FLT_MIN + precision * std::max(size, concession_.least_size);
      for (int nudge = 0; nudge < kMostNudges && error > kSlack * unavoidable; ++nudge) {
        const std::optional<Results> nearby = results_of(f, nudged(arguments));
        if (nearby) unavoidable = std::max(unavoidable, largest_difference((*nearby)[i], expected[i]));
      }
      if (error > kSlack * unavoidable) {
        return testing::AssertionFailure() << "result " << i << " of size " << size << " is off by " << error
                                           << ", where rounding explains " << unavoidable;
      }
    }
    return testing::AssertionSuccess();
  }

  Sampler sampler_{GetParam().name};
};

TEST_P(RoundingSweep, Float32AgreesWithFloat64) {
  const Subject operation{GetParam().row->function, GetParam().row->inputs};
  const std::vector<std::pair<const char*, Subject>> subjects = {{"the value", operation},
                                                                 {"vjp", reverse(operation)},
                                                                 {"jvp", forward(operation)},
                                                                 {"jvp of vjp", forward(reverse(operation))},
                                                                 {"vjp of vjp", reverse(reverse(operation))},
                                                                 {"jvp of jvp", forward(forward(operation))},
                                                                 {"vjp of jvp", reverse(forward(operation))}};
  const Subset floating = floating_positions(operation.inputs);
  for (const Regime& regime : kRegimes) {
    if (std::abs(regime.offset) > concession_.largest_offset) continue;
    if (regime.scale > concession_.largest_scale || regime.scale < concession_.smallest_scale) continue;
    check(subjects, floating, regime);
    if (floating.size() == 1) continue;
    for (const size_t i : floating) check(subjects, {i}, regime);
  }
  EXPECT_GE(compared_, std::ssize(subjects));
}

INSTANTIATE_TEST_SUITE_P(, RoundingSweep, testing::ValuesIn(named_rows(true)), testing::PrintToStringParamName());

}  // namespace
}  // namespace lamina::test
