#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/complex_map.h>
#include <lamina/tensor/cpu/complex_math.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/simd/complex_products.h>

namespace lamina::internal::backend {
namespace {

template <class Z, class Function>
void write_complex(const Tensor& out, const Tensor& a, const Tensor& b, const Function& function,
                   bool is_product = false) {
  using Result = decltype(function(Z(), Z()));
  constexpr int64_t kRun = 1024;
  constexpr int64_t kCost = 4;
  if (out.numel() == 0) return;
  Walk walk(out.shape());
  const std::array tensors = {&dense(out), &dense(a), &dense(b)};
  for (int i = 0; i < 3; ++i) walk.set(i, *tensors[i]);
  Loop rows = walk.loop(walk.for_vectors(dim_range(0, out.dim())));
  const Loop::Dim inner = rows.take_inner();
  const auto run = [&](const Loop::Steps& offsets, int64_t first, int64_t last) {
    const auto loop = [&](auto out_step, auto a_step, auto b_step) {
      auto* y = reinterpret_cast<Result*>(tensors[0]->bytes() + offsets[0]);
      const auto* left = reinterpret_cast<const Z*>(tensors[1]->bytes() + offsets[1]);
      const auto* right = reinterpret_cast<const Z*>(tensors[2]->bytes() + offsets[2]);
#pragma omp simd
      for (int64_t i = first; i < last; ++i) y[i * out_step] = function(left[i * a_step], right[i * b_step]);
    };
    const std::array steps = {inner.steps[0] / int64_t{sizeof(Result)}, inner.steps[1] / int64_t{sizeof(Z)},
                              inner.steps[2] / int64_t{sizeof(Z)}};
    constexpr std::integral_constant<int64_t, 1> kAdjacent;
    const bool are_adjacent = steps == std::array<int64_t, 3>{1, 1, 1};
    if (are_adjacent && is_product) {
      const auto start = [&](int i) { return tensors[i]->bytes() + offsets[i] + first * inner.steps[i]; };
      first += multiply_complex_vectors(out.dtype(), start(1), start(2), start(0), last - first);
    }
    are_adjacent ? loop(kAdjacent, kAdjacent, kAdjacent) : loop(steps[0], steps[1], steps[2]);
  };
  const int64_t runs = ceil_div(inner.size, kRun);
  parallel_for(rows.count() * runs, kCost * std::min(inner.size, kRun), [&](int64_t begin, int64_t end) {
    int64_t row = begin / runs;
    rows.for_each(row, ceil_div(end, runs), [&](const Loop::Steps& offsets) {
      run(offsets, std::max<int64_t>(begin - row * runs, 0) * kRun, std::min((end - row * runs) * kRun, inner.size));
      ++row;
    });
  });
}

}  // namespace

Tensor map_complex(Unary::Function function, const Tensor& z) {
  Tensor out = uninitialized(z.shape(), z.dtype());
  with_complex_type(z.dtype(), [&]<class Z> {
#define LAMINA_CASE(id, name) \
  case Unary::id: return write_complex<Z>(out, z, z, [](Z x, Z /*same*/) { return complex_math::name(x); });
    switch (function) {
      LAMINA_COMPLEX_UNARY_FUNCTIONS(LAMINA_CASE)
      default: fail_no_arithmetic(z.dtype());
    }
#undef LAMINA_CASE
  });
  return out;
}

Tensor map_complex(Binary::Function function, std::span<const Tensor> operands, const TensorType& result) {
  Tensor out = uninitialized(result.shape, result.dtype);
  map_complex_into(out, function, operands);
  return out;
}

void map_complex_into(const Tensor& out, Binary::Function function, std::span<const Tensor> operands) {
  with_complex_type(operands[0].dtype(), [&]<class Z> {
#define LAMINA_CASE(id, name) \
  case Binary::id:            \
    return write_complex<Z>(  \
        out, operands[0], operands[1], [](Z a, Z b) { return complex_math::name(a, b); }, function == Binary::kMul);
    switch (function) {
      LAMINA_COMPLEX_BINARY_FUNCTIONS(LAMINA_CASE)
      default: fail_no_arithmetic(operands[0].dtype());
    }
#undef LAMINA_CASE
  });
}

}  // namespace lamina::internal::backend
