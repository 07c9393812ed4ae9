// Plain loops, which the compiler vectorises once for each of Highway's targets.
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/cpu/scalar_math.h>
#include <lamina/tensor/cpu/simd/tile_kernels.h>
#include <lamina/tensor/cpu/square.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/tile_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <functional>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

template <class T>
constexpr bool is_in(Domain domain) {
  if (domain == Domain::kNumbers || domain == Domain::kCounts || domain == Domain::kDivision)
    return !std::same_as<T, bool>;
  if (domain == Domain::kFloats) return std::floating_point<T>;
  return domain != Domain::kKeys || std::same_as<T, int64_t>;
}

template <class T, class Function>
void unary_loop(void* out, const void* const* operands, int64_t size) {
  const auto* x = static_cast<const T*>(operands[0]);
  auto* y = static_cast<decltype(Function()(T()))*>(out);
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) y[i] = Function()(x[i]);
}

template <class T, class Function>
void binary_loop(void* out, const void* const* operands, int64_t size) {
  const auto* a = static_cast<const T*>(operands[0]);
  const auto* b = static_cast<const T*>(operands[1]);
  auto* y = static_cast<decltype(Function()(T(), T()))*>(out);
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) y[i] = Function()(a[i], b[i]);
}

template <class T>
void where_loop(void* out, const void* const* operands, int64_t size) {
  const auto* condition = static_cast<const uint8_t*>(operands[0]);
  const auto* a = static_cast<const T*>(operands[1]);
  const auto* b = static_cast<const T*>(operands[2]);
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    const T if_true = a[i];
    const T if_false = b[i];
    static_cast<T*>(out)[i] = condition[i] != 0 ? if_true : if_false;
  }
}

template <class T, class Combine>
void product_pair_loop(void* out, const void* const* operands, int64_t size) {
  const auto* a = static_cast<const T*>(operands[0]);
  const auto* b = static_cast<const T*>(operands[1]);
  const auto* c = static_cast<const T*>(operands[2]);
  const auto* d = static_cast<const T*>(operands[3]);
#pragma omp simd
  for (int64_t i = 0; i < size; ++i)
    static_cast<T*>(out)[i] = Combine()(static_cast<T>(a[i] * b[i]), static_cast<T>(c[i] * d[i]));
}

template <class T>
void integer_power_loop(void* out, const void* const* operands, int64_t size) {
  const auto* base = static_cast<const T*>(operands[0]);
  const auto exponent = static_cast<int>(*static_cast<const T*>(operands[1]));
  const auto bits = static_cast<unsigned>(std::abs(exponent));
  std::array<T, kTile> power;
  bits == 0 ? std::fill_n(power.begin(), size, 1) : std::copy_n(base, size, power.begin());
  for (unsigned bit = std::bit_floor(bits) / 2; bit != 0; bit /= 2) {
    const bool set = (bits & bit) != 0;
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) {
      const T factor = base[i];
      power[i] *= power[i] * (set ? factor : 1);
    }
  }
  if (exponent >= 0) return static_cast<void>(std::copy_n(power.begin(), size, static_cast<T*>(out)));
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) static_cast<T*>(out)[i] = 1 / power[i];
}

// The lanes are fixed in number, so every target adds in the same order.
template <class T, class Function, class Map = std::identity>
void fold_loop(void* out, const void* elements, int64_t size) {
  constexpr int64_t kLanes = 128 / sizeof(T);
  const auto* x = static_cast<const T*>(elements);
  T total = Map()(x[0]);
  int64_t i = 1;
  if (size >= kLanes) {
    std::array<T, kLanes> lanes;
    for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] = Map()(x[lane]);
    for (i = kLanes; i + kLanes <= size; i += kLanes) {
#pragma omp simd
      for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] = Function()(lanes[lane], Map()(x[i + lane]));
    }
#pragma GCC unroll 8
    for (int64_t half = kLanes / 2; half > 0; half /= 2) {
      for (int64_t lane = 0; lane < half; ++lane) lanes[lane] = Function()(lanes[lane], lanes[half + lane]);
    }
    total = lanes[0];
  }
  for (; i < size; ++i) total = Function()(total, Map()(x[i]));
  *static_cast<T*>(out) = total;
}

/// Copies four rows of four 32-bit elements to as many columns. Steps are in bytes.
inline void transpose_square(std::byte* to, int64_t to_step, const std::byte* from, int64_t from_step) {
  Square<uint32_t> square;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) square.load(i, from + i * from_step);
  square.transpose();
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) square.store(i, to + i * to_step);
}

template <class T>
void copy_block(const Block& destination, const Block& source, int64_t rows, int64_t columns) {
  // Very short rows are all overhead, so they are copied column by column.
  if (columns < 8 && rows >= 4 * columns && columns % 4 != 0) {
    const auto transposed = [](const Block& block) { return Block{block.first, block.row_step, block.column_step}; };
    return copy_block<T>(transposed(destination), transposed(source), columns, rows);
  }
  // Copied, since a store could change them for all that the compiler knows.
  const Block to = destination;
  const Block from = source;
  // The C library writes long runs without first reading the lines that it replaces.
  const bool is_long = columns * sizeof(T) >= 16384;
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  const int64_t to_step = to.column_step / kSize;
  const int64_t from_step = from.column_step / kSize;
  int64_t row = 0;
  if (kSize == 4 && to_step == 1 && from_step > 1 && from.row_step == kSize && columns % 4 == 0) {
    for (; row + 4 <= rows; row += 4) {
      for (int64_t i = 0; i < columns; i += 4) {
        transpose_square(to.first + row * to.row_step + i * kSize, to.row_step,
                         from.first + row * kSize + i * from.column_step, from.column_step);
      }
    }
  }
  for (; row < rows; ++row) {
    T* out = reinterpret_cast<T*>(to.first + row * to.row_step);
    const T* in = reinterpret_cast<const T*>(from.first + row * from.row_step);
    if (is_long && to_step == 1 && from_step == 1) {
      std::memmove(out, in, columns * kSize);
    } else if (is_long && to_step == 1 && from_step == 0 &&
               std::ranges::count(std::as_bytes(std::span(in, 1)), std::byte{0}) == kSize) {
      std::memset(out, 0, columns * kSize);
    } else if (to_step == 1 && from_step == 1) {
#pragma omp simd
      for (int64_t i = 0; i < columns; ++i) out[i] = in[i];
    } else if (to_step == 1 && from_step == 0) {
      const T value = *in;
#pragma omp simd
      for (int64_t i = 0; i < columns; ++i) out[i] = value;
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) out[i * to_step] = in[i * from_step];
    }
  }
}

#define LAMINA_FUNCTOR(id, name, domain) \
  struct name##_functor {                \
    template <class... T>                \
    auto operator()(T... x) const {      \
      return scalar::name(x...);         \
    }                                    \
  };
LAMINA_ALL_UNARY_FUNCTIONS(LAMINA_FUNCTOR)
LAMINA_ALL_BINARY_FUNCTIONS(LAMINA_FUNCTOR)
#undef LAMINA_FUNCTOR

template <class To>
struct ConvertTo {
  template <class From>
  To operator()(From x) const {
    return To(scalar::convert<NumberFor<To>>(NumberFor<From>(x)));
  }
};

template <class T>
TileKernel unary_kernel_for(Unary::Function function) {
#define LAMINA_CASE(id, name, domain)                                             \
  case Unary::id:                                                                 \
    if constexpr (is_in<T>(Domain::domain)) return unary_loop<T, name##_functor>; \
    break;
  switch (function) { LAMINA_ALL_UNARY_FUNCTIONS(LAMINA_CASE) }
#undef LAMINA_CASE
  return nullptr;
}

template <class T>
TileKernel binary_kernel_for(Binary::Function function) {
#define LAMINA_CASE(id, name, domain)                                              \
  case Binary::id:                                                                 \
    if constexpr (is_in<T>(Domain::domain)) return binary_loop<T, name##_functor>; \
    break;
  switch (function) { LAMINA_ALL_BINARY_FUNCTIONS(LAMINA_CASE) }
#undef LAMINA_CASE
  return nullptr;
}

TileKernel find_unary(Unary::Function function, DType dtype) {
  return with_type(dtype, [&]<class T> { return unary_kernel_for<T>(function); });
}

TileKernel find_binary(Binary::Function function, DType dtype) {
  return with_type(dtype, [&]<class T> { return binary_kernel_for<T>(function); });
}

TileKernel find_where(DType dtype) {
  if (is_half(dtype)) return where_loop<uint16_t>;
  return with_type(dtype, []<class T>() -> TileKernel { return where_loop<T>; });
}

TileKernel find_product_pair(bool subtract, DType dtype) {
  return with_type(dtype, [&]<class T>() -> TileKernel {
    if constexpr (std::same_as<T, bool>) {
      return nullptr;
    } else {
      return subtract ? product_pair_loop<T, sub_functor> : product_pair_loop<T, add_functor>;
    }
  });
}

TileKernel find_integer_power(DType dtype) {
  return dtype == kFloat32 ? integer_power_loop<float> : integer_power_loop<double>;
}

TileKernel find_cast(DType from, DType to) {
  return with_stored_type(from, [&]<class From> {
    return with_stored_type(to, []<class To>() -> TileKernel { return unary_loop<From, ConvertTo<To>>; });
  });
}

FoldKernel find_fold_of_squares(DType dtype) {
  return dtype == kFloat32 ? fold_loop<float, add_functor, square_functor>
                           : fold_loop<double, add_functor, square_functor>;
}

FoldKernel find_fold(Binary::Function function, DType dtype) {
  return with_type(dtype, [&]<class T>() -> FoldKernel {
    if (function == Binary::kAdd) return fold_loop<T, add_functor>;
    return function == Binary::kMaximum ? fold_loop<T, maximum_functor> : fold_loop<T, minimum_functor>;
  });
}

BlockCopy find_copy(DType dtype) {
  if (is_half(dtype)) return copy_block<uint16_t>;
  return with_type(dtype, []<class T>() -> BlockCopy { return copy_block<T>; });
}

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(find_unary);
HWY_EXPORT(find_binary);
HWY_EXPORT(find_where);
HWY_EXPORT(find_integer_power);
HWY_EXPORT(find_product_pair);
HWY_EXPORT(find_cast);
HWY_EXPORT(find_fold);
HWY_EXPORT(find_fold_of_squares);
HWY_EXPORT(find_copy);

TileKernel unary_kernel(Unary::Function function, DType dtype) {
  const TileKernel polynomial = math_kernel(function, dtype);
  return polynomial != nullptr ? polynomial : HWY_DYNAMIC_DISPATCH(find_unary)(function, dtype);
}

TileKernel binary_kernel(Binary::Function function, DType dtype) {
  const TileKernel polynomial = math_kernel(function, dtype);
  return polynomial != nullptr ? polynomial : HWY_DYNAMIC_DISPATCH(find_binary)(function, dtype);
}

TileKernel where_kernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_where)(dtype); }

TileKernel integer_power_kernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_integer_power)(dtype); }

TileKernel product_pair_kernel(bool subtract, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_product_pair)(subtract, dtype);
}

TileKernel cast_kernel(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(find_cast)(from, to); }

FoldKernel fold_kernel(Binary::Function function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_fold)(function, dtype);
}

FoldKernel fold_of_squares_kernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_fold_of_squares)(dtype); }

BlockCopy block_copy(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_copy)(dtype); }

}  // namespace lamina::internal::backend
#endif
