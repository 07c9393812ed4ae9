#pragma once

#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/shape.h>
#include <lamina/tensor/primitives/bodies.h>
#include <lamina/tensor/primitives/elementwise.h>
#include <lamina/tensor/primitives/linalg.h>
#include <lamina/tensor/primitives/windows.h>

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>

// The primitives, on which every operation rests. Each is a struct of parameters. Operations have already validated
// the operands, promoted their dtypes and made dims non-negative.
namespace lamina::internal {

/// (condition, a, b), which broadcast.
struct Where {};

/// (a, b, c, d), which broadcast: a b + c d. This is the product rule in one pass over memory rather than three.
struct ProductSum {};

struct Cast {
  DType dtype;
};

/// A complex tensor as a real one whose last dim holds the two parts, or if `to_complex` the reverse. No `Cast` is to
/// or from a complex dtype.
struct Pairs {
  bool to_complex;
};

/// (a, x), which broadcast: the regularised incomplete gamma function, differentiated `order` times by `a`.
struct IncompleteGamma {
  static constexpr int kHighestOrder = 11;
  bool upper;
  int order = 0;
};

/// Its operand, as a constant to every derivative.
struct Detach {};

/// Says which examples a report is about. Its first operand has a leading dim for each `vmap` that it has passed. The
/// others number the examples: one for each of `levels`, with just those dims, along which it broadcasts.
struct ExampleNames {
  int rank;  ///< Of the first operand, for one example.
  Dims levels{};
};

/// (condition, numbers...), with no result. It is an error with this message unless all of the bool `condition` holds.
struct Require {
  std::string message;
  ExampleNames names;
};

/// (x, numbers...), with no result. It writes `x` for each example, once however often the example's number repeats.
struct Print {
  std::string label;
  std::ostream* out;
  ExampleNames names;
};

/// The int64 numbers from 0 to `size` - 1. It has no operand.
struct Iota {
  int64_t size;
};

/// (x, token): moves the examples of the level at which the token is batched into dim `dim` of `x`, or out of it. That
/// level does the move, so no outer one ever sees it.
struct MoveExamples {
  bool joins;
  int dim;
  int64_t count;
};

/// (x, active), with examples along dim 0: the first active example's part of `x`, repeated for all. It is used only in
/// the body of a branch or loop whose predicate is `active`, so any block of examples can run by itself.
struct StandIn {};

struct Reshape {
  Shape shape;
};

/// Dim `i` of the result is dim `dims[i]` of the operand.
struct Permute {
  Dims dims;
};

/// Broadcasts to `shape`, which may add leading dims.
struct Expand {
  Shape shape;
};

/// `length` indices from `start`, `step` apart. The step can be negative.
struct Range {
  int64_t start;
  int64_t length;
  int64_t step = 1;
};

/// The view of `range` along `dim`.
struct Narrow {
  int dim;
  Range range;
};

/// Adds each operand to its range of a tensor of zeros with `size` along `dim`. This is the transpose of `Narrow`, and
/// also concatenates and pads.
struct Assemble {
  int dim;
  int64_t size;
  SmallVector<Range, 2> ranges;
};

/// An index that `Gather` reads as 0 and `ScatterAdd` drops, if `enabled`.
struct SkippedIndex {
  bool enabled = false;
  int64_t value = 0;
};

/// Which indices `Gather` and `ScatterAdd` accept besides 0 to size - 1.
struct IndexRules {
  bool negative = false;  ///< Counting from the end.
  SkippedIndex skipped{};
  bool are_valid = false;     ///< Whether it is known that no index is refused.
  bool are_distinct = false;  ///< Whether it is known that none repeats along the dim.

  bool skips(int64_t index) const { return skipped.enabled && index == skipped.value; }
  bool is_out_of_range(int64_t index, int64_t size) const { return index >= size || index < (negative ? -size : 0); }
};

/// (index, numbers...), with no result. It refuses what a lookup in a dim of `size` would, and names the example.
struct RequireIndices {
  int64_t size;
  IndexRules rules;
  bool are_classes;
  ExampleNames names;
};

/// (x, index) of equal rank: the elements of `x` at `index` along `dim`. The other dims broadcast.
struct Gather {
  int dim;
  IndexRules rules{};
};

/// Sums of more terms than this would drift, if they were simply added one after another.
inline constexpr int64_t kMostPlainTerms = 64;

/// (source, index), which broadcast: the transpose of a `Gather` from a tensor of `shape`.
struct ScatterAdd {
  int dim;
  Shape shape;
  IndexRules rules{};
};

/// (base, source, index): `base` with the sources written (or added) where `index` sends them, as in `ScatterAdd`. Of
/// two that are written to one place, the later wins. It takes no pass over a base that nobody else holds.
struct Put {
  int dim;
  bool adds = false;
  bool is_unique = false;  ///< Whether it is known that no index repeats.
};

/// (base, source, index): `base` with each element raised (or lowered) to the sources that `index` sends to it, as in
/// `ScatterAdd`. It has no derivative.
struct ScatterExtremum {
  int dim;
  bool largest;
};

struct Sum {
  Dims dims;
  bool keepdim;
};

/// The Euclidean norm over `dims`, of which there is at least one. No square overflows or underflows.
struct Norm {
  Dims dims;
  bool keepdim;
};

/// A two-operand einsum. Each dim has a label, and each label is in at least two of the lists, once, with one size.
struct Contract {
  Dims lhs;
  Dims rhs;
  Dims result;
  /// Whether elements of the right operand that are not finite count as 0.
  bool ignores_non_finite = false;
};

/// (a, b) of equal rank, which broadcast: the cross product along `dim`.
struct Cross {
  int dim;
};

/// The largest or smallest element over `dims`, which are dropped or kept with size 1. NaN wins.
struct Extremum {
  Binary::Function function;  ///< kMaximum or kMinimum.
  Dims dims;
  bool keepdim;
};

/// The first index of the largest or smallest element along `dim`, which is kept with size 1. NaN wins.
struct ArgExtremum {
  bool largest;
  int dim;
};

/// For each position along `dim`, the last index of the largest or smallest element up to there. NaN wins.
struct RunningArgExtremum {
  bool largest;
  int dim;
};

/// The discrete Fourier transform of length `size` along `dim`, times `scale`. The spectrum of a real signal holds only
/// its first size / 2 + 1 frequencies.
struct Fourier {
  enum Kind : uint8_t { kOfComplex, kOfReal, kToReal };
  Kind kind;
  int dim;
  int64_t size;
  bool inverse;  ///< Whether the exponent is positive.
  double scale;
};

/// (a, b) of one shape: y[i] = a[i] y[i - 1] + b[i] along `dim`, or from the far end if `reverse`. This is a running
/// sum or product, and its own derivative, with no division to go wrong at a zero.
struct Recurrence {
  int dim;
  bool reverse = false;
  /// Whether y[-1] is 1. If not it is 0, and any a[i] of 0 starts afresh, even after an infinity.
  bool from_one = false;
  /// Whether a y[i - 1] of 0 stays 0 even when a[i] is not finite.
  bool strong_zeros = false;
};

/// (sorted, values), whose dims but the last broadcast: how many of `sorted` lie below each value, or not above it.
struct SearchSorted {
  bool right;
};

/// The indices that sort along `dim`, stably. NaN is the largest.
struct Argsort {
  int dim;
  bool descending;
};

/// Softmax along `dim`, or its logarithm.
struct Softmax {
  int dim;
  bool log;
};

/// log(sum(exp(x))) along `dim`, which is not empty, and is kept with size 1.
struct LogSumExp {
  int dim;
};

/// Gives (x - mean) * scale along `dim`, and the scale, 1 / sqrt(variance + eps), with size 1 there.
struct Standardize {
  int dim;
  double eps;
};

/// (t, y) of one shape: t times the Jacobian of the softmax along `dim` that gave y, which is y (t - sum(t y)). Or that
/// of a `Standardize`, but for its scale: t - mean(t) - y mean(t y).
struct RowSlope {
  int dim;
  bool softmax;
};

/// (logits, target), where `target` lacks `dim`. It gives the losses, and their derivatives by the logits, which cost
/// no more. An example whose target is `ignore_index` has loss `ignored_loss` and derivative 0.
struct CrossEntropy {
  int dim;
  int64_t ignore_index;
  double ignored_loss;
};

/// (keys): a tensor of `shape` for each key, whose elements depend only on the key and their position.
struct Random {
  enum Distribution : uint8_t { kBits, kUniform, kNormal };

  Distribution distribution;
  Shape shape;
  DType dtype;
};

// Every layer declares its rules from these lists, so a primitive that lacks one fails the build.
// clang-format off
#define LAMINA_LINEAR_PRIMITIVES(X) X(Reshape) X(Permute) X(Expand) X(Narrow) X(Gather) X(ScatterAdd) X(Sum) X(SumPool) X(Pairs) X(Fourier)
#define LAMINA_DIFFERENTIABLE_PRIMITIVES(X) \
  X(Unary) X(Binary) X(Where) X(ProductSum) X(Cast) X(IncompleteGamma) LAMINA_LINEAR_PRIMITIVES(X) X(Put) X(Assemble) X(Contract) X(Cross) X(Extremum) X(Norm) X(Softmax) \
  X(LogSumExp) X(CrossEntropy) X(Standardize) X(RowSlope) X(Convolution) X(MaxPool) X(Recurrence) X(MoveExamples) LAMINA_LINALG_PRIMITIVES(X)
#define LAMINA_CONSTANT_PRIMITIVES(X) \
  X(Detach) X(Require) X(RequireIndices) X(Print) X(Iota) X(StandIn) X(ScatterExtremum) X(ArgExtremum) X(RunningArgExtremum) X(Argsort) X(SearchSorted) X(Random) X(Lu) X(Eig) X(Diagonalize)
#define LAMINA_KERNEL_PRIMITIVES(X) LAMINA_DIFFERENTIABLE_PRIMITIVES(X) LAMINA_CONSTANT_PRIMITIVES(X)
#define LAMINA_BODY_PRIMITIVES(X) X(Jit) X(Cond) X(Scan) X(While) X(Composite)
#define LAMINA_SELF_RUNNING_PRIMITIVES(X) LAMINA_BODY_PRIMITIVES(X) X(CustomRule) X(RunStep)
#define LAMINA_PRIMITIVES(X) LAMINA_KERNEL_PRIMITIVES(X) LAMINA_SELF_RUNNING_PRIMITIVES(X)
// clang-format on

template <class P, class... Kinds>
inline constexpr bool kIsOneOf = (std::same_as<P, Kinds> || ...);

/// Whether the rules of `P` are transforms of a body.
template <class P>
inline constexpr bool kHasBody = kIsOneOf<P, Jit, Cond, Scan, While, Composite>;

/// Whether `P` is computed by calling other primitives rather than by a kernel of the back end.
template <class P>
inline constexpr bool kRunsItself = kHasBody<P> || kIsOneOf<P, CustomRule, RunStep>;

/// A reference to any primitive. Whoever needs it after the call copies the struct, with whatever that owns.
class Primitive {
 public:
#define LAMINA_CONSTRUCTOR(P) \
  Primitive(const P& primitive) : kind_(Kind::k##P), parameters_(&primitive) {}
  LAMINA_PRIMITIVES(LAMINA_CONSTRUCTOR)
#undef LAMINA_CONSTRUCTOR

  /// Calls `visitor` with the primitive's struct.
  template <class Visitor>
  decltype(auto) visit(const Visitor& visitor) const {
    switch (kind_) {
#define LAMINA_CASE(P) \
  case Kind::k##P: return visitor(*static_cast<const P*>(parameters_));
      LAMINA_PRIMITIVES(LAMINA_CASE)
#undef LAMINA_CASE
    }
    __builtin_unreachable();
  }

  /// The primitive's struct if it is a `P`, or null.
  template <class P>
  const P* get_if() const {
    return kind_ == kind_of(static_cast<const P*>(nullptr)) ? static_cast<const P*>(parameters_) : nullptr;
  }

  template <class... Kinds>
  bool is_one_of() const {
    return ((get_if<Kinds>() != nullptr) || ...);
  }

  bool has_body() const { return is_one_of<Jit, Cond, Scan, While, Composite>(); }

 private:
#define LAMINA_KIND(P) k##P,
  enum class Kind : uint8_t { LAMINA_PRIMITIVES(LAMINA_KIND) };
#undef LAMINA_KIND

#define LAMINA_KIND_OF(P) \
  static constexpr Kind kind_of(const P* /*primitive*/) { return Kind::k##P; }
  LAMINA_PRIMITIVES(LAMINA_KIND_OF)
#undef LAMINA_KIND_OF

  Kind kind_;
  const void* parameters_;
};

}  // namespace lamina::internal
