#include <lamina/tensor/schema/schema.h>

#include <algorithm>

#include "support/checks.h"

namespace lamina::test {
namespace {

using schema::call;
using schema::Parameter;
using schema::Schema;
using schema::Type;
using schema::Value;

Tensor matrix() { return tensor({{3.0, 1, 2}, {4, 6, 5}}); }

std::string signature(const char* name) { return to_string(schema::lookup(name).front()); }

TEST(Schema, IsDerivedFromTheSignature) {
  EXPECT_EQ(signature("softmax"), "softmax(input: Tensor, dim: int) -> Tensor");
  EXPECT_EQ(signature("topk"),
            "topk(input: Tensor, k: int, dim: int = -1, largest: bool = ...) -> Tuple[Tensor, Tensor]");
  EXPECT_EQ(signature("linear"), "linear(input: Tensor, weight: Tensor, bias: Optional[Tensor] = None) -> Tensor");
  EXPECT_EQ(
      signature("cross_entropy"),
      "cross_entropy(input: Tensor, target: Tensor, *, weight: Optional[Tensor] = None, ignore_index: int = -100, "
      "reduction: str = \"mean\", label_smoothing: float = 0.0) -> Tensor");
}

TEST(Schema, OperationsAreListedInOrder) {
  const std::vector<std::string> names = schema::operations();
  EXPECT_TRUE(std::ranges::is_sorted(names));
  for (const char* name : {"sin", "matmul", "zeros", "randn"}) EXPECT_EQ(std::ranges::count(names, name), 1) << name;
}

TEST(Schema, CallsTakePositionalAndKeywordValues) {
  const Tensor x = matrix();
  EXPECT_TRUE(holds(call("sum", {x}).as_tensor(), {}, {21}));
  EXPECT_TRUE(holds(call("sum", {x, 1}).as_tensor(), {2}, {6, 15}));
  EXPECT_TRUE(holds(call("sum", {x}, {{"keepdim", true}}).as_tensor(), {1, 1}, {21}));
  EXPECT_TRUE(holds(call("sum", {}, {{"dim", {0, 1}}, {"input", x}}).as_tensor(), {}, {21}));
  EXPECT_TRUE(holds(call("sub", {10, x[0]}).as_tensor(), {3}, {7, 9, 8}));
  EXPECT_TRUE(holds(call("cat", {{x[0], x[1]}}).as_tensor(), {6}, values_of(x)));
  EXPECT_TRUE(holds(call("topk", {x, 1}, {{"largest", false}}).items()[1].as_tensor(), {2, 1}, {1, 0}));
  EXPECT_TRUE(call("allclose", {x, x + 0.5}, {{"atol", 1}}).as_bool());
  const Value reversed = Value::tuple({std::nullopt, std::nullopt, -1});
  EXPECT_TRUE(holds(call("index", {x, {reversed, "...", 0, std::nullopt}}).as_tensor(), {2, 1}, {4, 3}));
}

TEST(Schema, OptionsAreKeywords) {
  const Tensor target = tensor({0, 2});
  EXPECT_TRUE(matches(call("cross_entropy", {matrix(), target}, {{"reduction", "none"}}).as_tensor(),
                      cross_entropy(matrix(), target, kNone)));
  EXPECT_TRUE(matches(call("cross_entropy", {matrix(), target}).as_tensor(), cross_entropy(matrix(), target)));
}

TEST(Schema, ArgumentsChooseTheOverload) {
  EXPECT_TRUE(matches(call("arange", {3}).as_tensor(), arange(3)));
  EXPECT_TRUE(matches(call("arange", {1, 3}, {{"dtype", kInt64}}).as_tensor(), arange(1, 3, kInt64)));
  EXPECT_TRUE(matches(call("randn", {random_key(1), {2, 2}}).as_tensor(), randn(random_key(1), {2, 2})));
  EXPECT_TRUE(matches(call("bernoulli", {}, {{"input", ones({2})}}).as_tensor(), ones({2})));
  EXPECT_ERROR(call("bernoulli", {}, {{"key", random_key(1)}}), "argument 'input' got nothing");
  EXPECT_ERROR(call("arange", {}, {{"start", 3}}), "argument 'end' got nothing");
}

TEST(Schema, CallsWorkUnderTransforms) {
  const auto f = [](const Tensor& x) { return call("dot", {x, x}).as_tensor(); };
  EXPECT_TRUE(matches(vmap(grad(f))(matrix()), 2 * matrix()));
}

TEST(Schema, AWrongNameSuggestsCloseOnes) {
  EXPECT_ERROR(schema::lookup("matmull"), "no operation is named 'matmull'. Did you mean matmul?");
  EXPECT_ERROR(call("torch.SoftMax", {}), "Did you mean softmax?");
  EXPECT_ERROR(call("nothing_like_it", {}), "schema::operations() lists them");
}

TEST(Schema, ABadCallNamesTheArgument) {
  const Tensor x = matrix();
  EXPECT_ERROR(call("sum", {x, "rows"}), "sum: argument 'dim' got str, but accepts Union[int, List[int], None].");
  EXPECT_ERROR(call("softmax", {x}), "softmax: argument 'dim' got nothing, but accepts int.");
  EXPECT_ERROR(call("softmax", {x, 0}, {{"dim", 1}}), "argument 'dim' is given twice");
  EXPECT_ERROR(call("softmax", {x}, {{"axis", 1}}), "no argument 'axis', only: input, dim.");
  EXPECT_ERROR(call("softmax", {x, 0, 0}), "3 positional arguments, but accepts at most 2");
  EXPECT_ERROR(call("softmax", {x, int64_t{1} << 32}), "argument 'dim' got 4294967296, but accepts an int from");
  EXPECT_ERROR(call("sin", {Tensor()}), "argument 'input' got <undefined tensor>");
  EXPECT_ERROR(call("zeros", {2, "half"}), "argument 'dtype' got \"half\", but accepts \"bool\" or");
  EXPECT_ERROR(call("cross_entropy", {x, x}, {{"reduction", "max"}}), "accepts \"none\" or \"mean\" or \"sum\"");
  EXPECT_ERROR(call("index", {x, {{0, 1, 1}}}), "a tuple for a slice");
}

/// Some value for a required parameter.
Value sample_of(const Type& type) {
  const Value cube = reshape(sin(square(arange(27, kFloat64))), {3, 3, 3});
  for (const Value& value : {cube, Value(1), Value({cube, cube}), Value({1, 1}), Value(true)}) {
    if (value.fits(type)) return value;
  }
  return "";
}

/// The results as text, or the error.
std::string outcome(const Schema& overload, const std::vector<Value>& arguments) {
  manual_seed(0);
  const auto result = try_call([&] { return overload.call(arguments); });
  if (!result.ok()) return std::string(result.status().message());
  std::string text = to_string(*result);
  for (const Tensor& x : result->tensors()) text += to_string(x);
  return text;
}

// These are the only defaults that are written twice.
TEST(Schema, StatedDefaultsAgreeWithTheFunction) {
  for (const std::string& name : schema::operations()) {
    for (const Schema& overload : schema::lookup(name)) {
      std::vector<Value> arguments;
      for (const Parameter& parameter : overload.parameters()) {
        if (parameter.keyword_only) break;
        if (parameter.required) {
          arguments.push_back(sample_of(parameter.type));
        } else if (parameter.default_value) {
          const std::string without = outcome(overload, arguments);
          arguments.push_back(*parameter.default_value);
          EXPECT_EQ(outcome(overload, arguments), without) << parameter.name << " of " << overload;
        }
      }
    }
  }
}

TEST(CallsByName, InterpolateReadsThreeDimsAsABatchEvenInsideVmap) {
  const Tensor x = reshape(arange(120), {4, 2, 3, 5});
  const Tensor all = vmap([](const Tensor& lines) { return schema::call("interpolate", {lines, 8}).as_tensor(); })(x);
  EXPECT_TRUE(matches(all[1], interpolate(x[1], {.size = {8}, .channel_dim = 1})));
}

}  // namespace
}  // namespace lamina::test
