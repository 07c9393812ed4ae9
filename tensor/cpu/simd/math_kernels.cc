// Highway's polynomials are wrong outside their ranges, so each function here states its range, and lanes outside it
// (NaN too) go to the C library.
#include <lamina/tensor/cpu/scalar_math.h>
#include <lamina/tensor/cpu/simd/tile_kernels.h>

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/math_kernels.cc"
#include <hwy/foreach_target.h>
// Each of these needs the one above.
#include <hwy/contrib/math/math-inl.h>
#include <lamina/tensor/cpu/simd/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
constexpr T kLargest = std::numeric_limits<T>::max();
template <class T>
constexpr T kLargestExponent = sizeof(T) == 4 ? 87 : 706;
template <class T>
constexpr T kLargestAngle = HWY_NATIVE_FMA ? 39000 : 100;

/// The normal distribution's tail beyond |x| is exp(-x² / 2) t p(`kStretch` t + `kShift`), where t = 1 / (1 + `kRate`
/// |x|).
template <class T>
struct NormalTail;

/// Fitted by least squares, to a relative error of 2.3e-7.
template <>
struct NormalTail<float> {
  static constexpr float kRate = 0.3, kStretch = 1, kShift = 0;
  static constexpr float kPolynomial[] = {0.0357926475, -0.157531771, 0.206628665, -0.0536614254,
                                          0.128402615,  0.10000572,   0.120732426, 0.119631108};
};

/// Interpolated at Chebyshev's nodes, to a relative error of 2.3e-16.
template <>
struct NormalTail<double> {
  static constexpr double kRate = 0.25, kStretch = 2, kShift = -1;
  static constexpr double kPolynomial[] = {
      -4.434351260987277e-10, 3.211454717481317e-10,  4.1340111938766006e-09, -4.9020847852348786e-09,
      -1.997462688140565e-08, 4.0579794201183914e-08, 6.655819747208905e-08,  -2.5677372017785853e-07,
      -1.5655171917399e-07,   1.4807449569186901e-06, 1.7881843773272038e-07, -8.786411146455962e-06,
      -4.769768720984189e-07, 5.777378769692185e-05,  3.3336064725932094e-05, -0.0004077046219705911,
      -0.0008699230907225889, 0.0018850472422843282,  0.0150991437226906,     0.0466304644898918,
      0.09678435018555413,    0.15197416049297327,    0.18882128260393788};
};

/// The normal distribution function plus `density_weight` times the density.
template <class T>
HWY_INLINE Vec<T> normal_cdf_plus(Tag<T> d, Vec<T> x, Vec<T> density_weight) {
  using Fit = NormalTail<T>;
  const Vec<T> one = hn::Set(d, 1);
  const Vec<T> t = hn::Div(one, hn::MulAdd(hn::Abs(x), hn::Set(d, Fit::kRate), one));
  const Vec<T> u = hn::MulAdd(t, hn::Set(d, Fit::kStretch), hn::Set(d, Fit::kShift));
  const Vec<T> bell = hn::Exp(d, hn::Mul(hn::Mul(x, x), hn::Set(d, -0.5)));
  Vec<T> polynomial = hn::Zero(d);
#pragma GCC unroll 24
  for (const T coefficient : Fit::kPolynomial) polynomial = hn::MulAdd(polynomial, u, hn::Set(d, coefficient));
  const Vec<T> tail = hn::Mul(hn::Mul(polynomial, t), bell);
  const Vec<T> cdf = hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(one, tail));
  return hn::MulAdd(hn::Mul(density_weight, hn::Set(d, std::numbers::inv_sqrtpi / std::numbers::sqrt2)), bell, cdf);
}

/// exp(-|x|), from which the logistic functions follow with no overflow or cancellation.
template <class T>
HWY_INLINE Vec<T> logistic_tail(Tag<T> d, Vec<T> x) {
  return hn::Exp(d, hn::Neg(hn::Abs(x)));
}

/// `sigmoid_weight` times the sigmoid of `x`, plus `slope_weight` times its derivative.
template <class T>
HWY_INLINE Vec<T> sigmoid_and_slope(Tag<T> d, Vec<T> x, Vec<T> sigmoid_weight, Vec<T> slope_weight) {
  const Vec<T> tail = logistic_tail<T>(d, x);
  const Vec<T> larger = hn::Div(hn::Set(d, 1), hn::Add(hn::Set(d, 1), tail));
  const Vec<T> smaller = hn::Mul(tail, larger);
  const Vec<T> sigmoid = hn::IfThenElse(hn::Lt(x, hn::Zero(d)), smaller, larger);
  return hn::MulAdd(slope_weight, hn::Mul(smaller, larger), hn::Mul(sigmoid_weight, sigmoid));
}

/// The odd cubic inside `tanh_gelu`, with its cubic term multiplied by `factor`.
template <class T>
HWY_INLINE Vec<T> gelu_cubic(Tag<T> d, Vec<T> x, double factor = 1) {
  return hn::Mul(x, hn::MulAdd(hn::Mul(x, x), hn::Set(d, factor * kTanhGeluCubic), hn::Set(d, kTanhGeluLinear)));
}

#define LAMINA_MATH(Name, name, lowest, highest, formula)                 \
  template <class T>                                                      \
  struct Name {                                                           \
    static constexpr T kLowest = lowest;                                  \
    static constexpr T kHighest = highest;                                \
    static T exact(T x) { return scalar::name(x); }                       \
    static HWY_INLINE Vec<T> fast(Tag<T> d, Vec<T> x) { return formula; } \
  }

LAMINA_MATH(Exp, exp, -kInfinity<T>, kLargestExponent<T>, hn::Exp(d, x));
LAMINA_MATH(Expm1, expm1, -kLargestExponent<T>, kLargestExponent<T>, hn::Expm1(d, x));
LAMINA_MATH(Log, log, std::numeric_limits<T>::min(), kLargest<T>, hn::Log(d, x));
LAMINA_MATH(Log1p, log1p, 0, kLargest<T> / 4, hn::Log1p(d, x));
LAMINA_MATH(Sin, sin, -kLargestAngle<T>, kLargestAngle<T>, hn::Sin(d, x));
LAMINA_MATH(Cos, cos, -kLargestAngle<T>, kLargestAngle<T>, hn::Cos(d, x));
LAMINA_MATH(Tanh, tanh, -kLargest<T>, kLargest<T>, hn::Tanh(d, x));
LAMINA_MATH(Sigmoid, sigmoid, -kLargestExponent<T>, kInfinity<T>,
            hn::Div(hn::Set(d, 1), hn::Add(hn::Set(d, 1), hn::Exp(d, hn::Neg(x)))));
LAMINA_MATH(Silu, silu, -kLargestExponent<T>, kLargest<T>, hn::Mul(x, Sigmoid<T>::fast(d, x)));
LAMINA_MATH(Gelu, gelu, -1e18F, 1e18F, hn::Mul(x, normal_cdf_plus<T>(d, x, hn::Zero(d))));
LAMINA_MATH(GeluSlope, gelu_slope, -1e18F, 1e18F, normal_cdf_plus<T>(d, x, x));
LAMINA_MATH(Log1pExp, log1p_exp, -kInfinity<T>, kInfinity<T>,
            hn::Add(hn::Max(x, hn::Zero(d)), hn::Log1p(d, logistic_tail<T>(d, x))));
LAMINA_MATH(SigmoidSlope, sigmoid_slope, -kInfinity<T>, kInfinity<T>,
            sigmoid_and_slope<T>(d, x, hn::Zero(d), hn::Set(d, 1)));
LAMINA_MATH(SiluSlope, silu_slope, -kLargest<T>, kLargest<T>, sigmoid_and_slope<T>(d, x, hn::Set(d, 1), x));
LAMINA_MATH(TanhSlope, tanh_slope, -kInfinity<T>, kInfinity<T>,
            sigmoid_and_slope<T>(d, hn::Add(x, x), hn::Zero(d), hn::Set(d, 4)));
LAMINA_MATH(TanhGelu, tanh_gelu, -1e12F, 1e12F, sigmoid_and_slope<T>(d, gelu_cubic<T>(d, x), x, hn::Zero(d)));
LAMINA_MATH(TanhGeluSlope, tanh_gelu_slope, -1e12F, 1e12F,
            sigmoid_and_slope<T>(d, gelu_cubic<T>(d, x), hn::Set(d, 1), gelu_cubic<T>(d, x, 3)));
#undef LAMINA_MATH

template <class T, class Function>
HWY_NOINLINE Vec<T> mend_lanes(Vec<T> x, Vec<T> y, int64_t count) {
  HWY_ALIGN T xs[kLanes<T>];
  HWY_ALIGN T ys[kLanes<T>];
  hn::Store(x, Tag<T>(), xs);
  hn::Store(y, Tag<T>(), ys);
  for (int64_t i = 0; i < count; ++i) {
    const bool in_range = xs[i] >= Function::kLowest && xs[i] <= Function::kHighest;
    if (!in_range) ys[i] = Function::exact(xs[i]);
  }
  return hn::Load(Tag<T>(), ys);
}

/// With `kScaled` there are two operands, and the first multiplies the function of the second.
template <class T, class Function, bool kScaled = false>
void math_loop(void* out, const void* const* operands, int64_t size) {
  const Tag<T> d;
  const auto* xs = static_cast<const T*>(operands[kScaled ? 1 : 0]);
  const auto* scales = static_cast<const T*>(operands[0]);
  auto* ys = static_cast<T*>(out);
  for (int64_t i = 0; i < size; i += kLanes<T>) {
    const Vec<T> x = load_padded(xs, i, size);
    Vec<T> y = Function::fast(d, x);
    const auto in_range = hn::And(hn::Ge(x, hn::Set(d, Function::kLowest)), hn::Le(x, hn::Set(d, Function::kHighest)));
    if (HWY_UNLIKELY(!hn::AllTrue(d, in_range))) y = mend_lanes<T, Function>(x, y, std::min(kLanes<T>, size - i));
    store_clipped(kScaled ? hn::Mul(y, load_padded(scales, i, size)) : y, ys, i, size);
  }
}

template <class T>
TileKernel math_kernel_for(Unary::Function function) {
  switch (function) {
    case Unary::kExp: return math_loop<T, Exp<T>>;
    case Unary::kExpm1: return math_loop<T, Expm1<T>>;
    case Unary::kLog: return math_loop<T, Log<T>>;
    case Unary::kLog1p: return math_loop<T, Log1p<T>>;
    case Unary::kSin: return math_loop<T, Sin<T>>;
    case Unary::kCos: return math_loop<T, Cos<T>>;
    case Unary::kTanh: return math_loop<T, Tanh<T>>;
    case Unary::kSigmoid: return math_loop<T, Sigmoid<T>>;
    case Unary::kSilu: return math_loop<T, Silu<T>>;
    case Unary::kGelu: return math_loop<T, Gelu<T>>;
    case Unary::kLog1pExp: return math_loop<T, Log1pExp<T>>;
    case Unary::kSigmoidSlope: return math_loop<T, SigmoidSlope<T>>;
    case Unary::kSiluSlope: return math_loop<T, SiluSlope<T>>;
    case Unary::kTanhSlope: return math_loop<T, TanhSlope<T>>;
    case Unary::kTanhGelu: return math_loop<T, TanhGelu<T>>;
    case Unary::kTanhGeluSlope: return math_loop<T, TanhGeluSlope<T>>;
    default: return nullptr;
  }
}

TileKernel find_math(Unary::Function function, DType dtype) {
  // One lane at a time, the C library is as fast.
  if constexpr (kLanes<double> == 1) {
    return nullptr;
  } else {
    return with_float_type(dtype, [&]<class T> { return math_kernel_for<T>(function); });
  }
}

TileKernel find_scaled_math(Binary::Function function, DType dtype) {
  if (function != Binary::kGeluSlope) return nullptr;
  return with_float_type(dtype, []<class T>() -> TileKernel { return math_loop<T, GeluSlope<T>, true>; });
}

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(find_math);
HWY_EXPORT(find_scaled_math);

TileKernel math_kernel(Binary::Function function, DType dtype) {
  return is_floating_point(dtype) ? HWY_DYNAMIC_DISPATCH(find_scaled_math)(function, dtype) : nullptr;
}

TileKernel math_kernel(Unary::Function function, DType dtype) {
  return is_floating_point(dtype) ? HWY_DYNAMIC_DISPATCH(find_math)(function, dtype) : nullptr;
}

}  // namespace lamina::internal::backend
#endif
