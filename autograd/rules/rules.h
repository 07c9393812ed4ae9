#pragma once

#include <lamina/autograd/backward_step.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

#include <cstdint>
#include <span>

// Derivative rules. They work on values one wrapper down by calling ordinary operations, so they can be transformed
// again. An undefined tangent or cotangent is zero. Rules run only if some result is floating or complex.
namespace lamina::internal {

/// One application of a primitive in forward mode. At least one tangent is defined.
struct ForwardStep {
  std::span<const Tensor> operands;
  std::span<const Tensor> results;
  std::span<Tensor> tangents;
  Zeros zeros;
};

/// What the gradient of one operand reads, and so what the tape has to keep.
struct Reads {
  int32_t operands = 0;  ///< A bit for each. The sign bit stands for all the later ones.
  bool results = false;

  constexpr Reads operator|(Reads other) const { return {operands | other.operands, results || other.results}; }
};

inline constexpr Reads kReadsNothing;
inline constexpr Reads kReadsResults{.results = true};
constexpr Reads reads_operand(int index) { return {.operands = 1 << index}; }
inline constexpr Reads kReadsAllOperands{.operands = -1};

// `jvp_rule` gives the results' tangents. `vjp_rule` adds to the gradient of each operand that `step` wants.
#define LAMINA_DECLARE(P)                                   \
  TensorList jvp_rule(const P& p, const ForwardStep& step); \
  Reads vjp_reads(const P& p, int operand);                 \
  void vjp_rule(const P& p, BackwardStep& step);
LAMINA_DIFFERENTIABLE_PRIMITIVES(LAMINA_DECLARE)
LAMINA_DECLARE(CustomRule)
#undef LAMINA_DECLARE

/// Whether `P` has derivative rules. The results of the others are constants.
template <class P>
concept Differentiable = requires(const P& p) { vjp_reads(p, 0); };

/// These have results of which only some elements have a derivative.
template <class P>
inline constexpr bool kAsksForUsage = kIsOneOf<P, Eigh, Svd, Qr, Nondifferentiable>;

/// These pick elements by position or by a mask, so what uses their result uses only those.
template <class P>
inline constexpr bool kPassesUsageOn = kIsOneOf<P, Reshape, Permute, Expand, Narrow, Gather, Put, Where>;

/// The rules of these hold for complex numbers too. Their coefficients are real, so the conjugate transpose that a
/// gradient needs is the plain transpose at the conjugates of the operands and results.
template <class P>
inline constexpr bool kIsHolomorphic = kIsOneOf<P, Unary, Binary, ProductSum, Contract, Cross, Convolution, Recurrence,
                                                Solve, SolveTriangular, Determinant, Cofactors, MatrixExp>;

/// `a + b`, where either may be a symbolic zero.
Tensor add_tangents(Tensor a, Tensor b);

}  // namespace lamina::internal
