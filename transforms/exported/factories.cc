#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/exported/operations.h>

#include <string>

namespace lamina::internal::exported {
namespace {

DType dtype_for(const Value& number) {
  if (number.kind() == schema::Kind::kBool) return kBool;
  return number.kind() == schema::Kind::kInt ? kInt64 : kFloat32;
}

/// Adds `name`, `name`_like and new_`name`, which differ in where they get their shape and dtype.
void add_family(OperationTable& table, const std::string& name,
                const std::function<Tensor(Arguments&, const Shape&, DType)>& make) {
  add_as(table, name.c_str(), [=](Arguments& a) {
    const DType dtype = a.dtype(name == "full" ? dtype_for(a.peek("fill_value")) : kFloat32);
    return make(a, a.integers("size"), dtype);
  });
  add_as(table, (name + "_like new_" + name).c_str(), [=](Arguments& a) {
    const Tensor like = a.self();
    const DType dtype = a.dtype(like.dtype());
    return make(a, a.has("size") ? a.integers("size") : like.shape(), dtype);
  });
}

}  // namespace

void add_factories(OperationTable& table) {
  for (const char* name : {"zeros", "empty"})
    add_family(table, name, [](Arguments& /*a*/, const Shape& shape, DType dtype) { return zeros(shape, dtype); });
  add_family(table, "ones", [](Arguments& /*a*/, const Shape& shape, DType dtype) { return ones(shape, dtype); });
  add_family(table, "full", [](Arguments& a, const Shape& shape, DType dtype) {
    return full(shape, a.take("fill_value").as_scalar(), dtype);
  });
  add_family(table, "rand", [](Arguments& /*a*/, const Shape& shape, DType dtype) { return rand(shape, dtype); });
  add_family(table, "randn", [](Arguments& /*a*/, const Shape& shape, DType dtype) { return randn(shape, dtype); });
  add_namesakes(table, "eye linspace");
  add_as(table, "scalar_tensor", [](Arguments& a) { return full({}, a.take("s").as_scalar(), a.dtype(kFloat32)); });
  add_as(table, "arange", [](Arguments& a) {
    const Value start = a.take("start", 0);
    const Value end = a.take("end");
    const Value step = a.take("step", 1);
    const DType dtype = a.dtype(promote_types(promote_types(dtype_for(start), dtype_for(end)), dtype_for(step)));
    return arange(start.as_scalar(), end.as_scalar(), step.as_scalar(), dtype);
  });
  add_as(table, "zero", [](Arguments& a) { return zeros_like(a.self()); });
  add_as(table, "fill", [](Arguments& a) {
    const Tensor x = a.self();
    const Value value = a.take("value");
    return value.kind() == schema::Kind::kTensor ? expand(value.as_tensor().to(x.dtype()), x.shape())
                                                 : full_like(x, value.as_scalar());
  });
  add_as(table, "bernoulli", [](Arguments& a) {
    const Tensor x = a.self();
    const Tensor draws = rand(x.shape(), x.dtype());
    const Value chance = a.take("p", x);
    return (chance.kind() == schema::Kind::kTensor ? draws < chance.as_tensor() : draws < chance.as_scalar())
        .to(x.dtype());
  });
}

}  // namespace lamina::internal::exported
