#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/exported/operations.h>

#include <string>
#include <utility>

namespace lamina::internal::exported {
namespace {

void add_bitwise(OperationTable& table, const char* names, Tensor (*function)(const Tensor&, const Tensor&)) {
  add_as(table, names, [=](Arguments& a) {
    const Tensor x = a.self();
    const Value other = a.take("other");
    const Tensor y = other.kind() == schema::Kind::kTensor ? other.as_tensor() : full({}, other.as_bool(), kBool);
    if (x.dtype() != kBool || y.dtype() != kBool)
      fail("lamina has this operation for bools, but not for ", x.dtype(), ".");
    return function(x, y);
  });
}

/// beta self + alpha `product`. With a beta of 0, NaN in self has no effect.
Tensor scaled_sum(Arguments& a, Tensor product) {
  const Tensor self = a.self();
  const Scalar alpha = a.take("alpha", 1).as_scalar();
  const Scalar beta = a.take("beta", 1).as_scalar();
  if (alpha.as<double>() != 1) product = std::move(product) * alpha;
  if (beta.as<double>() == 0) return product;
  return std::move(product) + (beta.as<double>() == 1 ? self : self * beta);
}

/// `x` between two bounds, at which PyTorch's activations have no slope.
Tensor strictly_within(const Tensor& x, double lowest, double highest) {
  return where(x <= lowest, lowest, where(x >= highest, highest, x));
}

Tensor elu_of(const Tensor& x, double alpha, double input_scale) {
  return where(x > 0, x, alpha * expm1(where(x > 0, 0, x) * input_scale));
}

void add_activations(OperationTable& table) {
  add_namesakes(table, "sigmoid relu silu mish gelu leaky_relu softplus");
  add_as(table, "hardtanh",
         [](Arguments& a) { return strictly_within(a.self(), a.number("min_val", -1), a.number("max_val", 1)); });
  add_as(table, "relu6", [](Arguments& a) { return strictly_within(a.self(), 0, 6); });
  add_as(table, "hardsigmoid", [](Arguments& a) { return strictly_within(a.self() + 3, 0, 6) / 6; });
  add_as(table, "hardswish", [](Arguments& a) {
    const Tensor x = a.self();
    return x * strictly_within(x + 3, 0, 6) / 6;
  });
  add_as(table, "elu", [](Arguments& a) {
    return a.number("scale", 1) * elu_of(a.self(), a.number("alpha", 1), a.number("input_scale", 1));
  });
  add_as(table, "selu", [](Arguments& a) { return 1.0507009873554805 * elu_of(a.self(), 1.6732632423543772, 1); });
  add_as(table, "celu", [](Arguments& a) {
    const double alpha = a.number("alpha", 1);
    return elu_of(a.self(), alpha, 1 / alpha);
  });
  add_as(table, "log_sigmoid", [](Arguments& a) { return -logaddexp(-a.self(), 0); });
  add_as(table, "threshold", [](Arguments& a) {
    const Tensor x = a.self();
    return where(x <= a.take("threshold").as_scalar(), a.take("value").as_scalar(), x);
  });
  add_as(table, "hardshrink", [](Arguments& a) {
    const Tensor x = a.self();
    return where(abs(x) <= a.number("lambd", 0.5), 0, x);
  });
  add_as(table, "softshrink", [](Arguments& a) {
    const Tensor x = a.self();
    const double limit = a.number("lambd", 0.5);
    return where(abs(x) <= limit, 0, x - limit * sign(x));
  });
  add_as(table, "prelu", [](Arguments& a) {
    const Tensor x = a.self();
    const Tensor slopes = a.tensor("weight");
    return where(x > 0, x, x * (x.dim() < 2 ? reshape(slopes, {}) : along_dim(slopes, 1, x.dim())));
  });
  add_as(table, "glu", [](Arguments& a) {
    const Tensor x = a.self();
    const int64_t dim = a.integer("dim", -1);
    const int64_t half = x.size(dim) / 2;
    return narrow(x, dim, 0, half) * sigmoid(narrow(x, dim, half, half));
  });
}

void add_products(OperationTable& table) {
  add_namesakes(table, "matmul outer kron cdist");
  add_renamed(table, "mm bmm", "matmul", {{"mat2", "other"}});
  add_renamed(table, "mv", "matmul", {{"vec", "other"}});
  add_renamed(table, "dot", "dot", {{"tensor", "other"}});
  add_renamed(table, "einsum", "einsum", {{"tensors", "operands"}, {"path", ""}});
  add_renamed(table, "linalg_cross", "linalg.cross");
  add_renamed(table, "linalg_solve", "linalg.solve");
  add_renamed(table, "linalg_inv", "linalg.inv");
  add_renamed(table, "linalg_det", "linalg.det");
  add_renamed(table, "linalg_matrix_exp", "linalg.matrix_exp", {{"self", "A"}});
  add_as(table, "addmm", [](Arguments& a) { return scaled_sum(a, matmul(a.tensor("mat1"), a.tensor("mat2"))); });
  add_as(table, "addmv", [](Arguments& a) { return scaled_sum(a, matmul(a.tensor("mat"), a.tensor("vec"))); });
  add_as(table, "baddbmm", [](Arguments& a) { return scaled_sum(a, matmul(a.tensor("batch1"), a.tensor("batch2"))); });
  add_as(table, "tensordot", [](Arguments& a) {
    a.put("dims", Value::tuple({a.take("dims_self"), a.take("dims_other")}));
    return call_schema("tensordot", a, {{"self", "a"}, {"other", "b"}});
  });
}

}  // namespace

void add_pointwise_operations(OperationTable& table) {
  add_namesakes(
      table,
      "abs neg sign square floor ceil trunc round reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos "
      "tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc erfinv lgamma digamma logit add sub mul div "
      "floor_divide remainder fmod pow atan2 hypot logaddexp xlogy lerp clamp maximum minimum eq ne lt le gt ge "
      "masked_fill nan_to_num isnan isinf isfinite isclose logical_not logical_and logical_or logical_xor where");
  add_renamed(table, "clip clamp_min clamp_max", "clamp");
  add_renamed(table, "true_divide divide", "div");
  add_renamed(table, "multiply", "mul");
  add_renamed(table, "negative", "neg");
  add_renamed(table, "special_expit", "sigmoid");
  add_renamed(table, "sgn", "sign");
  add_renamed(table, "rsub", "sub", {{"self", "other"}, {"other", "input"}});
  add_bitwise(table, "bitwise_and __and__", logical_and);
  add_bitwise(table, "bitwise_or __or__", logical_or);
  add_bitwise(table, "bitwise_xor __xor__", logical_xor);
  add_as(table, "bitwise_not", [](Arguments& a) {
    const Tensor x = a.self();
    return x.dtype() == kBool ? logical_not(x) : -x - 1;
  });
  add_as(table, "frac", [](Arguments& a) {
    const Tensor x = a.self();
    return x - trunc(x);
  });
  add_as(table, "addcmul", [](Arguments& a) {
    return a.self() + a.take("value", 1).as_scalar() * a.tensor("tensor1") * a.tensor("tensor2");
  });
  add_as(table, "addcdiv", [](Arguments& a) {
    return a.self() + a.take("value", 1).as_scalar() * a.tensor("tensor1") / a.tensor("tensor2");
  });
  add_activations(table);
  add_products(table);
}

}  // namespace lamina::internal::exported
