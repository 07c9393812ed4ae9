// Control flow, custom operations and roots. Each branch would give NaN or an error on the other's examples.
#include "sweep/row.h"

namespace lamina::test {
namespace {

Tensor root_or_square(const Tensor& x, const Tensor& scale) {
  return cond(sum(x) > 0, [&] { return scale * sqrt(sum(x)); }, [&] { return square(scale) * log(-sum(x)); });
}

Tensor nested_branches(const Tensor& a, const Tensor& b) {
  return cond(a > 0, [&] { return root_or_square(b, sqrt(a)); }, [&] { return root_or_square(a * b, b); });
}

Tensor element_or_zero(const Tensor& x, const Tensor& index) {
  return cond(index < x.size(0), [&] { return sin(x[index]); }, [&] { return zeros({}, x.dtype()); });
}

Tensor grown_past_three(const Tensor& x, const Tensor& rate) {
  return while_loop([](const Tensor& y) { return y < 3; },
                    [&](const Tensor& y) { return y + rate * sqrt(3 - y) + 0.5; }, x.to(result_type(x, rate)),
                    {.max_iterations = 20});
}

std::pair<Tensor, Tensor> recurrent(const Tensor& start, const Tensor& xs, const Tensor& weight, bool reverse) {
  const auto step = [&](const Tensor& h, const Tensor& x) { return std::pair(tanh(weight * h + x), h * x); };
  return scan(step, start * weight + xs[0], xs, {.reverse = reverse});
}

const auto kBare = custom_op("scaled_sine", [](const Tensor& a, const Tensor& b) { return a * sin(b); });

std::tuple<Tensor, Tensor> backward(const Tensor& t, const Tensor& /*y*/, const Tensor& a, const Tensor& b) {
  return {t * conj(sin(b)), t * conj(a * cos(b))};
}

Tensor forward(const Tensor& da, const Tensor& db, const Tensor& /*y*/, const Tensor& a, const Tensor& b) {
  return da * sin(b) + a * cos(b) * db;
}

Tensor for_batch(const Tensor& a, const Tensor& b) { return a * sin(b); }

Tensor cubic_root(const Tensor& a, const Tensor& b) {
  return newton([&](const Tensor& x) { return x * x * x + a * x + 0.1 * flip(x, 0) - b; },
                zeros({2}, promote_types(b.dtype(), kFloat64)));
}

Tensor branching_root(const Tensor& a, const Tensor& b) {
  const auto residual = [&](const Tensor& x) {
    return x + cond(a > 0, [&] { return sqrt(a) * tanh(x); }, [&] { return -a * atan(x); }) - b;
  };
  return newton(residual, tensor(0.0));
}

const Rows kControlRows = {
    {"cond", OP(root_or_square(x[0], x[1])), {real({3}), real({2})}},
    {"cond", OP(nested_branches(x[0], x[1])), {real({}), real({})}},
    {"cond", OP(element_or_zero(x[0], x[1])), {real({3}), index_below(6, {})}},
    {"while_loop", OP(grown_past_three(x[0], x[1])), {real({}), positive({})}},
    {"scan", OP(recurrent(x[0], x[1], x[2], false)), {real({2}), real({3, 2}), real({2})}},
    {"scan", OP(recurrent(x[0], x[1], x[2], true)), {real({2}), real({2, 2}), real({2})}},
    {"custom_op", OP(kBare(x[0], x[1])), {real({2}), real({2})}},
    {"custom_op", OP(kBare.with_vjp(backward)(x[0], x[1])), {real({2}), real({2})}},
    {"custom_op", OP(kBare.with_jvp(forward)(x[0], x[1])), {real({2}), real({2})}},
    {"custom_op", OP(kBare.with_vmap(for_batch)(x[0], x[1])), {real({2}), real({2})}},
    {"custom_op",
     OP(kBare.with_vjp(backward).with_jvp(forward).with_vmap(for_batch)(x[0], x[1])),
     {real({2}), real({2})}},
    {"custom_op", OP(custom_op("branching", root_or_square)(x[0], x[1])), {real({3}), real({2})}},
    {"newton", OP(cubic_root(x[0], x[1])), {between(1, 2, {2}), real({2})}},
    {"newton", OP(branching_root(x[0], x[1])), {real({}), real({})}},
    {"fixed_point",
     OP(fixed_point([&](const Tensor& y) { return 0.1 * x[0] * cos(y) + x[1]; },
                    zeros({}, promote_types(x[1].dtype(), kFloat64)), {.rtol = 1e-15})),
     {real({}), real({})}},
    {"strong_zeros",
     OP(strong_zeros([&] { return softmax(matmul(x[0], x[1]) * x[1] / x[2], 0); })()),
     {real({2, 2}), real({2}), positive({2})}},
};

}  // namespace
}  // namespace lamina::test
