#pragma once

#include <lamina/tensor/primitives/elementwise.h>
#include <lamina/transforms/compiler/codegen/builder.h>

// The elementwise functions on symbols. They follow those on numbers, in tensor/cpu/scalar_math.h.
namespace lamina::internal::codegen {

Symbol unary(Unary::Function function, Symbol x);
Symbol binary(Binary::Function function, Symbol a, Symbol b);
Symbol where(Symbol condition, Symbol a, Symbol b);
Symbol cast(Symbol x, DType dtype);

/// a b + c, which may be rounded only once.
Symbol multiply_add(Symbol a, Symbol b, Symbol c);

/// `function` of all the lanes.
Symbol across_lanes(Binary::Function function, Symbol x);

#define LAMINA_OPERATOR(sign, result)                                          \
  inline Symbol operator sign(Symbol a, Symbol b) { return result; }           \
  inline Symbol operator sign(Symbol a, double b) { return a sign a.like(b); } \
  inline Symbol operator sign(double a, Symbol b) { return b.like(a) sign b; }
LAMINA_OPERATOR(+, binary(Binary::kAdd, a, b))
LAMINA_OPERATOR(-, binary(Binary::kSub, a, b))
LAMINA_OPERATOR(*, binary(Binary::kMul, a, b))
LAMINA_OPERATOR(/, binary(Binary::kDiv, a, b))
LAMINA_OPERATOR(<, binary(Binary::kLt, a, b))
LAMINA_OPERATOR(>, binary(Binary::kLt, b, a))
LAMINA_OPERATOR(<=, binary(Binary::kLe, a, b))
#undef LAMINA_OPERATOR

inline Symbol operator-(Symbol x) { return unary(Unary::kNeg, x); }
inline Symbol equal(Symbol a, Symbol b) { return binary(Binary::kEq, a, b); }
inline Symbol equal(Symbol a, double b) { return equal(a, a.like(b)); }
inline Symbol differ(Symbol a, Symbol b) { return binary(Binary::kNe, a, b); }
inline Symbol size_of(Symbol x) { return unary(Unary::kAbs, x); }
inline Symbol smaller(Symbol a, Symbol b) { return binary(Binary::kMinimum, a, b); }
inline Symbol larger(Symbol a, Symbol b) { return binary(Binary::kMaximum, a, b); }

// On bools.
inline Symbol both(Symbol a, Symbol b) { return a * b; }
inline Symbol either(Symbol a, Symbol b) { return a + b; }
inline Symbol opposite(Symbol x) { return equal(x, 0); }

}  // namespace lamina::internal::codegen
