// A recursion without an end must meet a limit, whichever transform it goes through, before the thread's stack does.
#include "support/checks.h"

namespace lamina::test {
namespace {

using Route = Tensor (*)(const Tensor& x);
Route current_route = nullptr;

Tensor call_again(const Tensor& x) { return current_route(x); }

Tensor is_positive(const Tensor& x) { return x > 0; }

const std::pair<const char*, Route> kRoutes[] = {
    {"vmap", [](const Tensor& x) { return vmap(call_again)(ones({1})) * x; }},
    {"grad", [](const Tensor& x) { return grad(call_again)(x); }},
    {"jvp", [](const Tensor& x) { return jvp(call_again, std::tie(x), std::make_tuple(tensor(1.0))).second; }},
    {"eval_shape", [](const Tensor& x) { return eval_shape(call_again, x); }},
    {"cond", [](const Tensor& x) { return cond(x > 0, call_again, neg, 2 * x); }},
    {"while_loop", [](const Tensor& x) { return while_loop(is_positive, call_again, x); }},
    {"scan",
     [](const Tensor& x) {
       return scan([](const Tensor& h, const Tensor& y) { return std::pair(call_again(h), y); }, x, ones({1})).first;
     }},
    {"checkpoint", [](const Tensor& x) { return checkpoint(call_again)(sin(x)); }},
    {"compile", [](const Tensor& x) { return compile(call_again)(sin(x)); }},
    {"strong_zeros", [](const Tensor& x) { return strong_zeros(call_again)(x); }},
    {"custom_op", [](const Tensor& x) { return custom_op("again", call_again)(sin(x)); }},
    {"newton", [](const Tensor& x) { return newton(call_again, x); }},
    {"fixed_point", [](const Tensor& x) { return fixed_point(call_again, x); }},
};

TEST(Recursion, EndsInAnErrorThroughEveryTransform) {
  for (const auto& [name, route] : kRoutes) {
    SCOPED_TRACE(name);
    current_route = route;
    EXPECT_ERROR(call_again(tensor(1.0)), std::string(name) + ": ");
    EXPECT_ERROR(call_again(tensor(1.0)), "can nest at most");
    EXPECT_ERROR(vmap(grad(call_again))(tensor({1.0, 2.0})), "can nest at most");
    EXPECT_FALSE(current_level());
  }
}

Tensor sum_down_from(const Tensor& n) { return n + cond(n > 1, sum_down_from, neg, n - 1); }

TEST(Recursion, CanGoAsDeepAsTheLimit) {
  EXPECT_ERROR(sum_down_from(tensor(257)), "cond: calls can nest at most 256 deep");
  EXPECT_TRUE(holds(sum_down_from(tensor(256)), {}, {256 * 257 / 2.0}));
}

}  // namespace
}  // namespace lamina::test
