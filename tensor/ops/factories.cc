#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>

#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <array>
#include <cmath>

namespace lamina {

using namespace internal;

namespace {

/// Whether a tensor of this shape is better made by a node of the graph that is being staged than kept in it.
bool is_made_by_node(const Shape& shape) {
  constexpr int64_t kLargestKept = 1024;
  if (!is_staging()) return false;
  check_shape(shape);
  return numel_of(shape) > kLargestKept;
}

Tensor named_full(const char* name, const Shape& shape, Scalar value, DType dtype) {
  const Call call(name);
  if (is_made_by_node(shape)) return everywhere(value, shape, dtype);
  return backend::filled(shape, value, dtype);
}

Tensor named_full_like(const char* name, const Tensor& x, Scalar value) {
  const Call call(name);
  return x.device() == kMeta ? shape_only(x.shape(), x.dtype()) : full(x.shape(), value, x.dtype());
}

/// The vector whose element `i` is `value_at(i)`.
template <class Function>
Tensor tabulate(int64_t size, DType dtype, const Function& value_at) {
  if (is_complex(dtype)) return tabulate(size, real_dtype(dtype), value_at).to(dtype);
  Tensor result = uninitialized({size}, dtype);
  with_stored_type(dtype, [&]<class T> {
    T* values = dense(result).data<T>();
    for (int64_t i = 0; i < size; ++i) values[i] = backend::element_from<T>(value_at(i));
  });
  return result;
}

Tensor triangle_indices(const char* name, bool upper, int64_t rows, int64_t columns, int64_t offset) {
  const Call call(name);
  check_shape({rows, columns});
  offset = std::clamp(offset, -rows, columns);
  // Only these rows have elements.
  const int64_t first = upper ? 0 : std::max<int64_t>(-offset, 0);
  int64_t last = upper ? std::min(rows, columns - offset) : rows;
  if (columns == 0) last = first;
  const auto span_of = [&](int64_t row) {
    return upper ? std::pair(std::max<int64_t>(row + offset, 0), columns)
                 : std::pair(int64_t{0}, std::min(row + offset + 1, columns));
  };
  // Each of those rows adds an element. Allocating that many refuses a huge result before it is counted, which is slow.
  uninitialized({std::max<int64_t>(last - first, 0)}, kInt64);
  int64_t count = 0;
  for (int64_t row = first; row < last; ++row) count += span_of(row).second - span_of(row).first;
  Tensor result = uninitialized({2, count}, kInt64);
  auto* next = dense(result).data<int64_t>();
  for (int64_t row = first; row < last; ++row) {
    for (auto [column, end] = span_of(row); column < end; ++column, ++next) {
      next[0] = row;
      next[count] = column;
    }
  }
  return result;
}

}  // namespace

Tensor tril_indices(int64_t rows, int64_t columns, int64_t offset) {
  return triangle_indices("tril_indices", /*upper=*/false, rows, columns, offset);
}
Tensor triu_indices(int64_t rows, int64_t columns, int64_t offset) {
  return triangle_indices("triu_indices", /*upper=*/true, rows, columns, offset);
}

Tensor internal::everywhere(Scalar value, const Shape& shape, DType dtype) {
  return expand(full({}, value, dtype), shape);
}

Tensor zeros(const Shape& shape, DType dtype) { return named_full("zeros", shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return named_full("ones", shape, 1, dtype); }
Tensor full(const Shape& shape, Scalar value, DType dtype) { return named_full("full", shape, value, dtype); }

Tensor zeros_like(const Tensor& x) { return named_full_like("zeros_like", x, 0); }
Tensor ones_like(const Tensor& x) { return named_full_like("ones_like", x, 1); }
Tensor full_like(const Tensor& x, Scalar value) { return named_full_like("full_like", x, value); }

Tensor eye(int64_t size, DType dtype) { return eye(size, size, dtype); }

Tensor eye(int64_t rows, int64_t columns, DType dtype) {
  const Call call("eye");
  if (is_made_by_node({rows, columns}))
    return eq(unsqueeze(arange(rows, kInt64), 1), arange(columns, kInt64)).to(dtype);
  Tensor result = zeros({rows, columns}, dtype);
  backend::copy_into(dense(result).view({std::min(rows, columns)}, {columns + 1}), ones({}, dtype));
  return result;
}

Tensor arange(Scalar end, DType dtype) { return arange(0, end, 1, dtype); }

Tensor arange(Scalar start, Scalar end, DType dtype) { return arange(start, end, 1, dtype); }

Tensor arange(Scalar start, Scalar end, Scalar step, DType dtype) {
  const Call call("arange");
  // Long double holds every int64, so integer bounds give an exact count.
  const bool integers = std::ranges::none_of(std::array{start, end, step}, is_floating_point, &Scalar::dtype);
  const long double steps = integers ? (end.as<long double>() - start.as<long double>()) / step.as<long double>()
                                     : (end.as<double>() - start.as<double>()) / step.as<double>();
  if (!(steps >= 0 && steps < 0x1p62)) {
    fail("cannot go from ", start.as<double>(), " to ", end.as<double>(), " in steps of ", step.as<double>(), ".");
  }
  const auto count = static_cast<int64_t>(std::ceil(steps));
  const auto value_at = [&](int64_t i) {
    return integers ? Scalar(start.as<int64_t>() + i * step.as<int64_t>())
                    : Scalar(start.as<double>() + static_cast<double>(i) * step.as<double>());
  };
  if (!is_made_by_node({count})) return tabulate(count, dtype, value_at);
  for (const int64_t i : {int64_t{0}, count - 1}) full({}, value_at(i), dtype);  // Refuses ends that do not fit.
  const DType exact = integers ? kInt64 : kFloat64;
  return (full({}, start, exact) + apply_primitive(Iota{count}).to(exact) * full({}, step, exact)).to(dtype);
}

Tensor linspace(double start, double end, int64_t steps, DType dtype) {
  const Call call("linspace");
  const double step = (end - start) / static_cast<double>(std::max<int64_t>(steps - 1, 1));
  // Each half counts from its own end, so that both ends are exact.
  return tabulate(steps, dtype, [&](int64_t i) {
    return 2 * i < steps ? start + static_cast<double>(i) * step : end - static_cast<double>(steps - 1 - i) * step;
  });
}

}  // namespace lamina
