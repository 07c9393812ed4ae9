#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/complex_map.h>
#include <lamina/tensor/cpu/incomplete_gamma.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/map.h>

#if __FINITE_MATH_ONLY__
#error "lamina relies on NaN and infinity. Keep -ffast-math and -Ofast to your own targets."
#endif

namespace lamina::internal::backend {
namespace {

bool has_zero(const Tensor& x) { return first_zero(x) < x.numel(); }

bool is_one_small_integer(const Tensor& x) {
  return x.numel() == 1 && is_small_integer(*dense(backend::contiguous(x, kFloat64)).data<double>());
}

}  // namespace

TensorList kernel(const Unary& p, std::span<Tensor> operands, ResultTypes&& results) {
  if (is_complex(operands[0].dtype())) return map_complex(p.function, operands[0]);
  return map(unary_kernel(p.function, operands[0].dtype()), operands, std::move(results[0]));
}

TensorList kernel(const Binary& p, std::span<Tensor> operands, ResultTypes&& results) {
  const DType dtype = operands[0].dtype();
  if (is_complex(dtype)) return map_complex(p.function, operands, results[0]);
  if (Binary::kRows[p.function].domain == Domain::kDivision && !is_floating_point(dtype) &&
      numel_of(results[0].shape) > 0 && has_zero(operands[1])) {
    fail("integer division by zero.");
  }
  const bool is_power = p.function == Binary::kPower || p.function == Binary::kConstantPower;
  const bool squares = is_power && is_floating_point(dtype) && is_one_small_integer(operands[1]);
  return map(squares ? integer_power_kernel(dtype) : binary_kernel(p.function, dtype), operands, std::move(results[0]));
}

TensorList kernel(const Where& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map(where_kernel(operands[1].dtype()), operands, std::move(results[0]));
}

TensorList kernel(const ProductSum& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map(product_pair_kernel(/*subtract=*/false, operands[0].dtype()), operands, std::move(results[0]));
}

TensorList kernel(const Cross& p, std::span<Tensor> operands, ResultTypes&& results) {
  const auto& [shape, dtype] = results[0];
  // The components go outermost, so that each is a long run.
  const Shape one = with_size(shape, p.dim, 1);
  Walk walk(one);
  Dims others = dim_range(0, rank_of(shape));
  others.erase(others.begin() + p.dim);
  const auto component = [&](const Tensor& x, int i) {
    return dense(x).view(with_size(x.shape(), p.dim, 1), dense(x).strides(), i % 3 * dense(x).strides()[p.dim]);
  };
  for (const int i : {0, 1}) walk.set(i, dense(component(operands[i], 0)));
  Dims order = walk.for_vectors(others);
  order.push_back(p.dim);
  Tensor out = uninitialized(shape, packed_strides(shape, order), dtype);
  const Tensor& a = operands[0];
  const Tensor& b = operands[1];
  for (int i = 0; i < 3; ++i) {
    map_into(component(out, i), product_pair_kernel(/*subtract=*/true, dtype),
             std::array{component(a, i + 1), component(b, i + 2), component(a, i + 2), component(b, i + 1)});
  }
  return out;
}

TensorList kernel(const Cast& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map(cast_kernel(operands[0].dtype(), p.dtype), operands, std::move(results[0]));
}

TensorList kernel(const IncompleteGamma& p, std::span<Tensor> operands, ResultTypes&& results) {
  constexpr int64_t kCost = 512;
  for (Tensor& x : operands) {
    Tensor whole = uninitialized(results[0].shape, kFloat64);
    copy_into(whole, x);
    x = std::move(whole);
  }
  double* values = dense(operands[0]).data<double>();
  const double* ends = dense(operands[1]).data<double>();
  parallel_for(operands[0].numel(), kCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) values[i] = numerics::incomplete_gamma(p, values[i], ends[i]);
  });
  return backend::contiguous(operands[0], results[0].dtype);
}

TensorList kernel(const Detach& /*p*/, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  return std::move(operands[0]);
}

}  // namespace lamina::internal::backend
