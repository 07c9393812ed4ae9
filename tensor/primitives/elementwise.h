#pragma once

#include <cstdint>

// The tables of elementwise functions. A row gives the enumerator, the function's name and its `Domain`. The public
// function and its dtype rules come from the row; its formula is in cpu/scalar_math.h and its derivative in
// autograd/rules/elementwise.cc, and the build fails without either.

// clang-format off
#define LAMINA_UNARY_FUNCTIONS(X)      \
  X(kNeg, neg, kNumbers)               \
  X(kAbs, abs, kNumbers)               \
  X(kSign, sign, kAny)                 \
  X(kSquare, square, kCounts)          \
  X(kFloor, floor, kNumbers)           \
  X(kCeil, ceil, kNumbers)             \
  X(kTrunc, trunc, kNumbers)           \
  X(kRound, round, kNumbers)           \
  X(kRelu, relu, kNumbers)             \
  X(kReciprocal, reciprocal, kFloats)  \
  X(kSqrt, sqrt, kFloats)              \
  X(kRsqrt, rsqrt, kFloats)            \
  X(kCbrt, cbrt, kFloats)              \
  X(kExp, exp, kFloats)                \
  X(kExp2, exp2, kFloats)              \
  X(kExpm1, expm1, kFloats)            \
  X(kLog, log, kFloats)                \
  X(kLog2, log2, kFloats)              \
  X(kLog10, log10, kFloats)            \
  X(kLog1p, log1p, kFloats)            \
  X(kSin, sin, kFloats)                \
  X(kCos, cos, kFloats)                \
  X(kTan, tan, kFloats)                \
  X(kAsin, asin, kFloats)              \
  X(kAcos, acos, kFloats)              \
  X(kAtan, atan, kFloats)              \
  X(kSinh, sinh, kFloats)              \
  X(kCosh, cosh, kFloats)              \
  X(kTanh, tanh, kFloats)              \
  X(kAsinh, asinh, kFloats)            \
  X(kAcosh, acosh, kFloats)            \
  X(kAtanh, atanh, kFloats)            \
  X(kErf, erf, kFloats)                \
  X(kErfc, erfc, kFloats)              \
  X(kErfinv, erfinv, kFloats)          \
  X(kLgamma, lgamma, kFloats)          \
  X(kDigamma, digamma, kFloats)        \
  X(kGelu, gelu, kFloats)              \
  X(kSilu, silu, kFloats)              \
  X(kSigmoid, sigmoid, kFloats)

#define LAMINA_BINARY_FUNCTIONS(X)         \
  X(kAdd, add, kAny)                       \
  X(kSub, sub, kNumbers)                   \
  X(kMul, mul, kAny)                       \
  X(kDiv, div, kFloats)                    \
  X(kFloorDivide, floor_divide, kDivision) \
  X(kRemainder, remainder, kDivision)      \
  X(kFmod, fmod, kDivision)                \
  X(kAtan2, atan2, kFloats)                \
  X(kHypot, hypot, kFloats)                \
  X(kLogaddexp, logaddexp, kFloats)        \
  X(kCopysign, copysign, kFloats)          \
  X(kXlogy, xlogy, kFloats)                \
  X(kMaximum, maximum, kAny)               \
  X(kMinimum, minimum, kAny)               \
  X(kEq, eq, kComparison)                  \
  X(kNe, ne, kComparison)                  \
  X(kLt, lt, kComparison)                  \
  X(kLe, le, kComparison)

// Functions that only other operations and rules use.
#define LAMINA_UNARY_HELPERS(X)                  \
  X(kConjugate, conjugate, kFloats)              \
  X(kNormalQuantile, normal_quantile, kFloats)   \
  X(kQuantileOfLog, quantile_of_log, kFloats)    \
  X(kLog1pExp, log1p_exp, kFloats)               \
  X(kOneMinusSquare, one_minus_square, kFloats)  \
  X(kSigmoidSlope, sigmoid_slope, kFloats)       \
  X(kSiluSlope, silu_slope, kFloats)             \
  X(kTanhSlope, tanh_slope, kFloats)             \
  X(kTanhGelu, tanh_gelu, kFloats)               \
  X(kTanhGeluSlope, tanh_gelu_slope, kFloats)

#define LAMINA_BINARY_HELPERS(X)              \
  X(kPower, power, kNumbers)                  \
  X(kConstantPower, constant_power, kNumbers) \
  X(kTruncDivide, trunc_divide, kDivision)    \
  X(kAtLeast, at_least, kAny)                 \
  X(kAtMost, at_most, kAny)                   \
  X(kPolygamma, nth_digamma, kFloats)         \
  X(kSinc, nth_sinc, kFloats)                 \
  X(kErfcx, nth_erfcx, kFloats)               \
  X(kI0e, nth_i0e, kFloats)                   \
  X(kI1e, nth_i1e, kFloats)                   \
  X(kXlog1py, times_log1p, kFloats)           \
  X(kGammaQuantile, gamma_quantile, kFloats)  \
  X(kPoissonQuantile, poisson_quantile, kFloats) \
  X(kTwiceProduct, twice_product, kFloats)    \
  X(kWherePositive, where_positive, kFloats)  \
  X(kOverHypot, over_hypot, kFloats)          \
  X(kGeluSlope, times_gelu_slope, kFloats)    \
  X(kFoldKey, fold_key, kKeys)
// clang-format on

#define LAMINA_ALL_UNARY_FUNCTIONS(X) LAMINA_UNARY_FUNCTIONS(X) LAMINA_UNARY_HELPERS(X)
#define LAMINA_ALL_BINARY_FUNCTIONS(X) LAMINA_BINARY_FUNCTIONS(X) LAMINA_BINARY_HELPERS(X)

namespace lamina::internal {

/// The dtypes that an elementwise function computes in.
enum class Domain : uint8_t {
  kAny,
  kNumbers,     ///< All but bool, which is refused.
  kCounts,      ///< Bool becomes int64.
  kDivision,    ///< As kNumbers, and an integer divisor cannot be 0.
  kFloats,      ///< Integers and bools become the default dtype.
  kComparison,  ///< Any, and the result is bool.
  kKeys,        ///< int64.
};

/// `tanh_gelu` is x sigmoid(`kTanhGeluLinear` x + `kTanhGeluCubic` x³), since (1 + tanh(u)) / 2 is sigmoid(2u).
inline constexpr double kTanhGeluLinear = 1.5957691216057308;  // 2 sqrt(2 / pi)
inline constexpr double kTanhGeluCubic = 0.044715 * kTanhGeluLinear;

/// Beyond these, exp(-x² / 2) and exp(-|x|) are 0 even in float64. Formulas stop x here, so that they never multiply
/// that 0 by infinity.
inline constexpr double kEndOfBell = 40;
inline constexpr double kEndOfTail = 800;

#define LAMINA_ENUMERATOR(id, name, domain) id,
#define LAMINA_ROW(id, name, domain) {#name, Domain::domain},

struct FunctionRow {
  const char* name;
  Domain domain;
};

/// A function of one operand, element by element.
struct Unary {
  enum Function : uint8_t { LAMINA_ALL_UNARY_FUNCTIONS(LAMINA_ENUMERATOR) };
  static constexpr FunctionRow kRows[] = {LAMINA_ALL_UNARY_FUNCTIONS(LAMINA_ROW)};

  Function function;
};

/// A function of two operands of one dtype, which broadcast.
struct Binary {
  enum Function : uint8_t { LAMINA_ALL_BINARY_FUNCTIONS(LAMINA_ENUMERATOR) };
  static constexpr FunctionRow kRows[] = {LAMINA_ALL_BINARY_FUNCTIONS(LAMINA_ROW)};

  Function function;
};

#undef LAMINA_ENUMERATOR
#undef LAMINA_ROW

// The functions that take complex numbers too, by formulas in cpu/complex_math.h or on their parts.
// clang-format off
#define LAMINA_COMPLEX_UNARY_FUNCTIONS(X) \
  X(kNeg, neg) X(kSquare, square) X(kReciprocal, reciprocal) X(kSqrt, sqrt) X(kRsqrt, rsqrt) X(kExp, exp) X(kExp2, exp2) \
  X(kExpm1, expm1) X(kLog, log) X(kLog2, log2) X(kLog10, log10) X(kLog1p, log1p) X(kSin, sin) X(kCos, cos) X(kTan, tan) \
  X(kAsin, asin) X(kAcos, acos) X(kAtan, atan) X(kSinh, sinh) X(kCosh, cosh) X(kTanh, tanh) X(kAsinh, asinh) \
  X(kAcosh, acosh) X(kAtanh, atanh) X(kSigmoid, sigmoid) X(kConjugate, conjugate) X(kOneMinusSquare, one_minus_square) \
  X(kSigmoidSlope, sigmoid_slope) X(kTanhSlope, tanh_slope)
#define LAMINA_COMPLEX_BINARY_FUNCTIONS(X) \
  X(kAdd, add) X(kSub, sub) X(kMul, mul) X(kDiv, div) X(kEq, eq) X(kNe, ne) X(kPower, power) X(kConstantPower, power) \
  X(kTwiceProduct, twice_product)
// clang-format on

}  // namespace lamina::internal
