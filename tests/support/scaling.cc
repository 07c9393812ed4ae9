#include "support/scaling.h"

namespace lamina::test {

testing::AssertionResult sparse_equals_dense(const VectorFunction& f, const Tensor& x, const Tensor& elsewhere,
                                             bool is_hessian) {
  const auto sparse = internal::sparse_derivative({}, is_hessian, nullptr, f, x);
  for (const Tensor& point : {x, elsewhere}) {
    const Tensor dense = is_hessian ? hessian(f)(point) : jacfwd(f)(point);
    if (auto result = near(values_of(sparse(point).to_dense()), values_of(dense), 1e-9); !result) return result;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult jet_equals_nested_jvp(const VectorFunction& f, const Tensor& x, const Tensors& series) {
  VectorFunction along = [&](const Tensor& time) {
    Tensor change = zeros_like(x);
    for (size_t k = series.size(); k > 0; --k) change = (change + series[k - 1]) * time / k;
    return f(x + change);
  };
  const Tensor start = zeros({}, x.dtype());
  for (int order = 1; const Tensor& term : jet(f, x, series).second) {
    along = [along](const Tensor& time) {
      return jvp(along, std::make_tuple(time), std::make_tuple(ones_like(time))).second;
    };
    if (auto result = near(values_of(term), values_of(along(start)), 1e-7); !result)
      return result << ", at order " << order;
    ++order;
  }
  return testing::AssertionSuccess();
}

}  // namespace lamina::test
