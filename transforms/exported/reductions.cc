#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/scan.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/exported/operations.h>

#include <string>
#include <vector>

namespace lamina::internal::exported {
namespace {

/// ATen converts the input to any `dtype` first, and takes an empty list of dims for all of them.
Value reduce_as(const std::string& name, Arguments& a, const Renames& renames = {}) {
  const Tensor x = a.self();
  const bool has_dtype = a.has("dtype");
  const DType dtype = a.dtype(x.dtype());
  a.put("self", x.to(dtype));
  if (const Value dim = a.take("dim", {}); dim.kind() != schema::Kind::kList || !dim.items().empty()) a.put("dim", dim);
  const Value result = call_schema(name, a, renames);
  return has_dtype ? Value(result.as_tensor().to(dtype)) : result;
}

Value spread_as(const std::string& name, Arguments& a) {
  if (a.has("unbiased")) a.put("correction", a.flag("unbiased") ? 1 : 0);
  return reduce_as(name, a);
}

/// `max` and `min` are each three operations.
Value extremum_as(const std::string& name, Arguments& a) {
  if (a.has("other")) return call_schema(name + "imum", a);
  return call_schema(a.has("dim") ? name : "a" + name, a);
}

Value with_mean(const std::string& name, Arguments& a) {
  Arguments for_mean = a;
  for_mean.take("correction", {});
  for_mean.take("unbiased", {});
  return Value::tuple({spread_as(name, a), reduce_as("mean", for_mean)});
}

}  // namespace

void add_reductions(OperationTable& table) {
  for (const char* name :
       {"sum", "mean", "prod", "amax", "amin", "logsumexp", "cumsum", "cumprod", "softmax", "log_softmax"})
    add_as(table, name, [=](Arguments& a) { return reduce_as(name, a); });
  for (const char* name : {"var", "std"}) add_as(table, name, [=](Arguments& a) { return spread_as(name, a); });
  for (const char* name : {"max", "min"}) add_as(table, name, [=](Arguments& a) { return extremum_as(name, a); });
  add_as(table, "var_mean", [](Arguments& a) { return with_mean("var", a); });
  add_as(table, "std_mean", [](Arguments& a) { return with_mean("std", a); });
  add_as(table, "linalg_vector_norm norm",
         [](Arguments& a) { return reduce_as("linalg.vector_norm", a, {{"self", "x"}, {"p", "ord"}}); });
  add_namesakes(table, "all any argmax argmin count_nonzero trace cosine_similarity");
  add_renamed(table, "_softmax", "softmax", {{"half_to_float", ""}});
  add_renamed(table, "_log_softmax", "log_softmax", {{"half_to_float", ""}});
  add_renamed(table, "sort", "sort", {{"stable", ""}});
  add_renamed(table, "argsort", "argsort", {{"stable", ""}});
  add_renamed(table, "topk", "topk", {{"sorted", ""}});
  add_renamed(table, "searchsorted", "searchsorted", {{"self", "values"}});
  add_renamed(table, "bucketize", "searchsorted", {{"self", "values"}, {"boundaries", "sorted_sequence"}});
  add_as(table, "diff", [](Arguments& a) {
    std::vector<Tensor> parts;
    for (const char* name : {"prepend", "self", "append"}) {
      if (a.has(name)) parts.push_back(a.tensor(name));
    }
    const int64_t dim = a.integer("dim", -1);
    return diff(cat(parts, dim), a.integer("n", 1), dim);
  });
}

}  // namespace lamina::internal::exported
