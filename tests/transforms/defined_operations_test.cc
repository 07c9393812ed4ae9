#include <algorithm>
#include <atomic>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "support/checks.h"

namespace lamina::test {
namespace {

using schema::call;
using schema::define;

Tensor scaled(const Tensor& x, double scale) { return x * scale; }

Tensor overloaded(const Tensor& x) { return x; }
Tensor overloaded(const Tensor& x, int64_t shift) { return x + shift; }

struct AffineOptions {
  double scale = 2;
  std::optional<Tensor> bias{};
  LAMINA_FIELDS(scale, bias);
};

Tensor affine(const Tensor& x, const AffineOptions& options) {
  return x * options.scale + options.bias.value_or(zeros_like(x));
}

bool is_listed(const std::string& name) { return std::ranges::binary_search(schema::operations(), name); }

/// A name that is free however often a test is repeated.
std::string fresh_name() {
  static std::atomic<int> count = 0;
  return "test.op" + std::to_string(count++);
}

/// What a definition's schema prints after its name.
template <class F>
std::string signature_of(const std::string& parameters, F function) {
  const std::string name = fresh_name();
  return to_string(define(name, parameters, function)).substr(name.size());
}

TEST(Define, MakesAFunctionCallableByName) {
  const std::string name = fresh_name();
  EXPECT_FALSE(is_listed(name));
  define(name, "x, scale=3.0", scaled);
  EXPECT_TRUE(is_listed(name));
  EXPECT_EQ(to_string(schema::lookup(name).at(0)), name + "(x: Tensor, scale: float = 3.0) -> Tensor");

  const Tensor x = tensor({1.0, 2});
  EXPECT_TRUE(holds(call(name, {x}).as_tensor(), {2}, {3, 6}));
  EXPECT_TRUE(holds(call(name, {x, 2}).as_tensor(), {2}, {2, 4}));
  EXPECT_TRUE(holds(call(name, {}, {{"scale", -1}, {"x", x}}).as_tensor(), {2}, {-1, -2}));
  EXPECT_ERROR(call(name, {x, "twice"}), name + ": argument 'scale' got str, but accepts float.");
  EXPECT_ERROR(call(name + "_", {x}), "Did you mean " + name);
}

TEST(Define, OwnsWhatALambdaCaptures) {
  const std::string name = fresh_name();
  define(name, "", [offset = tensor({5.0})] { return std::pair(offset, 7); });
  const schema::Value result = call(name, {});
  EXPECT_TRUE(holds(result.items().at(0).as_tensor(), {1}, {5}));
  EXPECT_EQ(result.items().at(1).as_int(), 7);
}

TEST(Define, TakesTheSignatureOfAGenericOrOverloadedFunction) {
  const Tensor x = tensor({1.0, 2});
  const auto generic = [](const auto& a, const auto& b) { return a + b; };
  using Shift = Tensor(const Tensor&, int64_t);
  for (const schema::Schema& shift : {define<Shift>(fresh_name(), "x, shift=1", generic),
                                      define<Shift>(fresh_name(), "x, shift=1", custom_op("shift", generic)),
                                      define<Shift>(fresh_name(), "x, shift=1", overloaded)}) {
    EXPECT_TRUE(holds(call(shift.name(), {x}).as_tensor(), {2}, {2, 3}));
  }
  EXPECT_TRUE(matches(define<Tensor(const Tensor&)>(fresh_name(), "x", overloaded).call({x}).as_tensor(), x));
}

TEST(Define, ReadsAnOptionsStructAsKeywords) {
  const schema::Schema operation = define(fresh_name(), "x, **", affine);
  const Tensor x = tensor({1.0, 2});
  EXPECT_TRUE(holds(operation.call({x}).as_tensor(), {2}, {2, 4}));
  EXPECT_TRUE(holds(operation.call({x}, {{"bias", x}}).as_tensor(), {2}, {3, 6}));
}

TEST(Define, KeepsTheRulesOfACustomOperationUnderTransforms) {
  // The rules disagree with the body, whose slope is 0, so that the results show which ran.
  const auto slope = [](const Tensor& t, const Tensor& /*y*/, const Tensor& x, double scale) { return t * scale * x; };
  const auto body = [](const Tensor& x, double scale) { return floor(x) * scale; };
  const std::string name = fresh_name();
  define(name, "x, scale=3.0", custom_op("stairs", body).with_vjp(slope).with_jvp(slope));

  const auto f = [&](const Tensor& x) { return call(name, {x}).as_tensor(); };
  const Tensor x = tensor({0.5, 2.5});
  EXPECT_TRUE(holds(vmap(f)(x), {2}, {0, 6}));
  EXPECT_TRUE(holds(vmap(grad(f))(x), {2}, {1.5, 7.5}));
  EXPECT_TRUE(holds(grad(vmap(f))(x), {2}, {1.5, 7.5}));
  EXPECT_TRUE(holds(jacfwd(f)(x), {2, 2}, {1.5, 0, 0, 7.5}));
  EXPECT_TRUE(holds(vmap(hessian(f))(x), {2}, {3, 3}));
}

TEST(Define, LetsAnOperationDefineAndCallOthers) {
  const auto outer = [](const Tensor& x) {
    return call(define(fresh_name(), "x, scale=2", scaled).name(), {x}).as_tensor();
  };
  EXPECT_TRUE(holds(call(define(fresh_name(), "x", outer).name(), {tensor(4.0)}).as_tensor(), {}, {8}));
}

TEST(Define, RefusesATakenName) {
  const std::string name = fresh_name();
  define(name, "x, scale=2", scaled);
  EXPECT_ERROR(define(name, "x, scale=5", scaled), "already named '" + name + "'");
  EXPECT_TRUE(holds(call(name, {tensor(1.0)}).as_tensor(), {}, {2}));
  EXPECT_ERROR(define("sum", "x, scale", scaled), "already named 'sum'");
  EXPECT_ERROR(define("linalg.solve", "x, scale", scaled), "already named 'linalg.solve'");
}

TEST(Define, RefusesAMalformedNameOrANullFunction) {
  for (const char* name :
       {"", " op", "op\r\n", "my op", "my-op", "2op", "my::op", "my.", ".op", "a..b", "op(x)", "σ"}) {
    EXPECT_ERROR(define(name, "x, scale", scaled), "cannot name an operation") << name;
  }
  EXPECT_ERROR(define(fresh_name(), "x, scale", decltype (&scaled)()), "is null");
}

TEST(Define, ReadsParameterListsAsPeopleTypeThem) {
  for (const char* text : {"x,scale=0.5", " x , scale = .5 ", "x,\r\n\tscale=5e-1\n", "x, scale=+0.5,"}) {
    EXPECT_EQ(signature_of(text, scaled), "(x: Tensor, scale: float = 0.5) -> Tensor") << text;
  }
  const auto echo = [](const std::string& text) { return text; };
  for (const auto& [written, meant] :
       {std::pair("mean", "mean"), {"\"mean\"", "mean"}, {"'a, [b ='", "a, [b ="}, {"''", ""}, {"'1'", "1"}}) {
    EXPECT_EQ(define(fresh_name(), std::string("text=") + written, echo).call({}).as_string(), meant);
  }
  const auto many = [](bool, bool, float, const Dims&, const std::optional<Tensor>&) { return 0; };
  EXPECT_EQ(signature_of("a=true, b=False, c=2, dims=[0, -1], bias=None", many),
            "(a: bool = True, b: bool = False, c: float = 2, dims: Union[int, List[int], None] = [0, -1], "
            "bias: Optional[Tensor] = None) -> int");
}

TEST(Define, RefusesAMalformedParameterListAndLeavesTheNameFree) {
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {"", "names 0 parameters, but the function has 2"},
      {"x, scale, shift", "names 3 parameters, but the function has 2"},
      {"x,, scale", "'' cannot name a parameter"},
      {"x scale", "'x scale' cannot name a parameter"},
      {"x; scale", "'x; scale' cannot name a parameter"},
      {"(x, scale)", "'(x' cannot name a parameter"},
      {"Tensor x, double scale", "'Tensor x' cannot name a parameter"},
      {"x: Tensor, scale: float", "'x: Tensor' cannot name a parameter"},
      {"x, scale=1,5", "'5' cannot name a parameter"},
      {"x, x", "two parameters are named 'x'"},
      {"x, scale=", "cannot read the default ''"},
      {"x, scale==1", "cannot read the default '=1'"},
      {"x, scale=1 000", "cannot read the default '1 000'"},
      {"x, scale=1.0f", "cannot read the default '1.0f'"},
      {"x, scale='\\n'", "cannot read the default"},
      {"x, scale=[1, 2", "has no partner"},
      {"x, scale='1", "has no partner"},
      {"x, scale=None", "the default of 'scale' is None, but it accepts float"},
      {"x=None, scale", "the parameters after it need one too"},
      {"x, **", "nothing else can be named so"},
  };
  const std::string name = fresh_name();
  for (const auto& refusal : refusals)
    EXPECT_ERROR(define(name, refusal.first, scaled), refusal.second) << refusal.first;
  EXPECT_ERROR(define(name, "x, options", affine), "be named **");
  EXPECT_ERROR(define(name, "bias, **", affine), "two parameters are named 'bias'");
  EXPECT_FALSE(is_listed(name));
}

TEST(Define, GivesEachNameToOneOfManyThreadsWhileTheyCall) {
  std::vector<std::string> names(200);
  std::ranges::generate(names, fresh_name);
  std::atomic<size_t> defined = 0;
  const auto define_and_call = [&] {
    for (const std::string& name : names) {
      defined += try_call([&] { define(name, "x, scale=2", scaled); }).ok() ? 1 : 0;
      EXPECT_TRUE(is_listed(name));
      EXPECT_TRUE(holds(call("neg", {call(name, {tensor(3.0)})}).as_tensor(), {}, {-6}));
    }
  };
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(define_and_call);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(defined, names.size());
}

}  // namespace
}  // namespace lamina::test
