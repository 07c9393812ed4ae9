#include "stress/random_operations.h"

namespace lamina::test {
namespace {

int some_dim(const Tensor& x, int n) { return n % std::max(x.dim(), 1); }

/// The mean, or 0 if there are no elements.
Tensor average(const Tensor& x) { return x.numel() > 0 ? mean(x) : sum(x); }

/// Fixed numbers between -1 and 1, all different.
Tensor pattern(const Shape& shape) {
  return reshape(sin(1.7 * arange(internal::numel_of(shape), kFloat64) + 0.3), shape);
}

/// `x` without ties or round numbers, on which rounding would decide an index or a comparison.
Tensor untied(const Tensor& x) { return x + pattern(x.shape()); }

/// Indices below `size` that depend on the values.
Tensor indices_from(const Tensor& x, int64_t size) {
  return remainder(floor(3 * untied(nan_to_num(tanh(x)))).to(kInt64), std::max<int64_t>(size, 1));
}

/// The elements of `x`, squashed, and repeated or cut to fill `shape`.
Tensor filling(const Tensor& x, const Shape& shape) {
  const int64_t count = internal::numel_of(shape);
  const Tensor all = repeat(tanh(flatten(x)), count / std::max<int64_t>(x.numel(), 1) + 1);
  return reshape(narrow(all, 0, 0, count), shape);
}

/// A square matrix whose eigenvalues and singular values are far from zero and from each other.
Tensor dominant(const Tensor& x, int n) {
  const int64_t size = 1 + n % 3;
  return 0.3 * filling(x, {size, size}) + diag(2 * arange(1, size + 1, kFloat64));
}

Tensor positive_definite(const Tensor& x, int n) {
  const Tensor a = dominant(x, n);
  return (a + transpose(a, 0, 1)) / 2;
}

/// Each branch is NaN where the other is taken.
Tensor branching(const Tensor& a, const Tensor& b) {
  const Tensor side = where(is_high(b), 2, -2) + sin(sum(b));
  return cond(is_high(b), [&] { return sqrt(side) * a; }, [&] { return log(-side) + cos(a); });
}

/// The batching rules in its branches must first rearrange a constant.
Tensor padded_branching(const Tensor& a, const Tensor& b) {
  const Tensor constant = tensor({0.5, -0.25});
  const auto branch = [&](const Tensor& x) { return average(sin(cat({flatten(x), constant}))); };
  return cond(is_high(a), [&] { return branch(a); }, [&] { return branch(b); });
}

Tensor looping(const Tensor& a, const Tensor& b) {
  using State = std::pair<Tensor, Tensor>;
  const auto step = [&](const State& s) { return State(s.first - 1, sin(s.second) + average(b)); };
  const Tensor rounds = is_high(a).to(kInt64) + is_high(b);
  return while_loop([](const State& s) { return s.first > 0; }, step, State(rounds, a)).second;
}

Tensor scanning(const Tensor& a, const Tensor& b, bool reverse) {
  const auto step = [](const Tensor& h, const Tensor& x) { return std::pair(tanh(h + average(x)), h * x); };
  return scan(step, average(b), narrow(a, 0, 0, std::min<int64_t>(a.size(0), 3)), {.reverse = reverse}).second;
}

/// Long enough for `compile` to roll it, with a carry that starts as a constant and one that is only passed on.
Tensor long_scanning(const Tensor& a, const Tensor& b, bool reverse) {
  using Carry = std::pair<Tensor, Tensor>;
  const auto step = [&](const Carry& c, const Tensor& x) {
    return std::pair(Carry(c.second, sin(c.first * x + a) / 2), average(c.first) * average(b));
  };
  const auto [last, ys] = scan(step, Carry(ones_like(a), a), pattern({9}), {.reverse = reverse});
  return last.first + mean(ys);
}

/// A loop and a branch within each step of a scan.
Tensor nested_looping(const Tensor& a, const Tensor& b) {
  const auto step = [&](const Tensor& h, const Tensor& x) {
    return std::pair(sin(branching(looping(h, b), a + x)), average(h));
  };
  const auto [last, ys] = scan(step, a, pattern({2}));
  return last + sum(ys);
}

Tensor solving(const Tensor& a, const Tensor& b, int n) {
  if (n % 4 == 0)
    return newton([&](const Tensor& x) { return 3 * x + sin(x) * tanh(average(b)) - average(a); }, tensor(0.0));
  if (n % 8 == 1)
    return fixed_point([&](const Tensor& x) { return 0.01 * cos(x + average(b)) + average(a); }, tensor(0.0),
                       {.rtol = 1e-15});
  return custom_root([&](const Tensor& x) { return sinh(x) - average(a); },
                     [&](const Tensor& /*guess*/) { return asinh(average(a)); }, tensor(0.0));
}

Tensor custom_sine(const Tensor& a, int n) {
  const auto op = custom_op("sine", [](const Tensor& x) { return sin(x); });
  const auto slope = [](const Tensor& t, const Tensor& /*y*/, const Tensor& x) { return t * cos(x); };
  return n % 2 == 0 ? op.with_vjp(slope)(a) : op.with_jvp(slope).with_vmap([](const Tensor& x) { return sin(x); })(a);
}

/// A root and a custom operation at each step.
Tensor solving_in_steps(const Tensor& a, const Tensor& b, int n) {
  const auto step = [&](const Tensor& h, const Tensor& x) {
    return std::pair(custom_sine(solving(h + x, b, n), n / 8), h);
  };
  return scan(step, average(a), pattern({2})).first;
}

/// One transform of a function that captures `b`.
Tensor transformed(const Tensor& a, const Tensor& b, int n) {
  const std::function<Tensor(const Tensor&)> f = [&](const Tensor& x) {
    return n / 5 % 3 == 0 ? sum(branching(x, x + average(b))) : sum(sin(x * average(b)));
  };
  switch (n % 5) {
    case 0: return grad(f)(a);
    case 1: return jvp(f, std::make_tuple(a), std::make_tuple(cos(a))).second;
    case 2: return vmap(f, {.in_dims = some_dim(a, n)})(a);
    case 3: return grad(vmap(f))(a);
    default: return compile(f)(a);
  }
}

Tensor accumulated(const Tensor& a, const Tensor& b) {
  Tensor total = cos(a);
  total += b;
  total *= sin(a);
  return total -= 1;
}

Tensor factored(const Tensor& a, int n) {
  if (n % 2 == 0) {
    const auto [values, vectors] = linalg::eigh(positive_definite(a, n));
    return matmul(vectors * sin(values), transpose(vectors, 0, 1));
  }
  const auto [u, s, vh] = linalg::svd(dominant(a, n), /*full_matrices=*/false);
  return matmul(u * sin(s), vh);
}

#define OPERATION(...)                                                                                             \
  RandomOperation {                                                                                                \
    #__VA_ARGS__, []([[maybe_unused]] const Tensor& a, [[maybe_unused]] const Tensor& b, [[maybe_unused]] int n) { \
      return __VA_ARGS__;                                                                                          \
    }                                                                                                              \
  }

// clang-format off
constexpr RandomOperation kControlOperations[] = {
    OPERATION(branching(a, b)),
    OPERATION(cond(is_high(a), branching, [](const Tensor& x, const Tensor& /*y*/) { return x; }, a, b)),
    OPERATION(cond(is_high(b), [&] { return looping(a, b); }, [&] { return padded_branching(b, a) * a; })),
    OPERATION(cond(is_high(b), [&] { return a; }, [&] { return ones_like(a); })),
    OPERATION(looping(a, b)),
    OPERATION(scanning(a, b, n % 2 == 0)),
    OPERATION(custom_sine(a, n)),
    OPERATION(custom_op("branching", branching)(a, b)),
    OPERATION(checkpoint(n % 2 == 0 ? branching : looping)(a, b)),
    OPERATION(transformed(a, b, n)),
    OPERATION(transformed(b, a, n)),
        OPERATION(solving(a, b, n)),
    OPERATION(solving_in_steps(a, b, n)),
    OPERATION(long_scanning(a, b, n % 2 == 0)),
    OPERATION(nested_looping(a, b)),
    OPERATION(jit(n % 3 == 0 ? branching : n % 3 == 1 ? looping : nested_looping, a, b)(a, b)),
};

constexpr RandomOperation kLayerOperations[] = {
    OPERATION(linalg::solve(dominant(a, n), filling(b, {1 + n % 3, 2}))),
    OPERATION(linalg::solve_triangular(dominant(a, n), filling(b, {1 + n % 3, 1}), {.upper = n % 2 == 0})),
    OPERATION(n % 2 == 0 ? linalg::inv(dominant(a, n)) : linalg::pinv(narrow(dominant(a, n), 1, 0, 1))),
    OPERATION(n % 2 == 0 ? linalg::det(filling(a, {1 + n % 3, 1 + n % 3})) : linalg::slogdet(dominant(a, n)).logabsdet),
    OPERATION(linalg::cholesky(positive_definite(a, n))),
    OPERATION(n % 2 == 0 ? linalg::qr(dominant(a, n)).q : linalg::qr(dominant(a, n)).r),
    OPERATION(n % 2 == 0 ? linalg::eigvalsh(positive_definite(a, n)) : linalg::svdvals(dominant(a, n))),
    OPERATION(factored(a, n)),
    OPERATION(linalg::matrix_exp(filling(a, {2, 2}))),
    OPERATION(linalg::cross(filling(a, {2, 3}), filling(b, {1, 3}))),
    OPERATION(conv1d(filling(a, {2, 4}), filling(b, {2, 2 - n % 2, 2}), {}, {.stride = 1 + n % 3, .groups = 1 + n % 2})),
    OPERATION(conv2d(filling(a, {1, 3, 3}), filling(b, {2, 1, 2, 2}), filling(a, 2), {.padding = n % 2, .dilation = 2})),
    OPERATION(conv_transpose1d(filling(a, {2, 2}), filling(b, {2, 1, 3}), {}, {.stride = 1 + n % 2})),
    OPERATION(max_pool1d(untied(filling(a, {2, 5})), 2 + n % 2, {.stride = 1 + n % 3, .padding = 1})),
    OPERATION(avg_pool2d(filling(a, {1, 3, 4}), 2, {.stride = 1 + n % 2, .ceil_mode = true})),
    OPERATION(interpolate(filling(a, {2, 3}), {.size = 2 + n % 4, .mode = kLinear})),
    OPERATION(layer_norm(a, a.size(-1), filling(b, a.size(-1)), {}, /*eps=*/0.3)),
    OPERATION(group_norm(filling(a, {1, 4, 2}), 2, filling(b, 4), {}, /*eps=*/0.3)),
    OPERATION(linear(tanh(a), filling(b, {2, a.size(-1)}), filling(a, 2))),
    OPERATION(scaled_dot_product_attention(filling(a, {2, 2}), filling(b, {3, 2}), filling(a, {3, 1}), {},
                                           {.is_causal = n % 2 == 0})),
    OPERATION(embedding(indices_from(b, 3), filling(a, {3, 2}))),
    OPERATION(cross_entropy(flatten(a), indices_from(sum(b), a.numel()))),
    OPERATION(cross_entropy(filling(a, {2, 3}), indices_from(filling(b, 2), 3), {.ignore_index = n % 4, .reduction = kSum})),
    OPERATION(dropout(random_key(n), a) + randn(split_key(random_key(n))[1], a.shape(), kFloat64)),
};

constexpr RandomOperation kBasicOperations[] = {
    // Elementwise.
    OPERATION(a + b),
    OPERATION(a - 0.5 * b),
    OPERATION(a * tanh(b)),
    OPERATION(a * b),
    OPERATION(a / (2 + cos(b))),
    OPERATION(n % 2 == 0 ? sin(a) : -a),
    OPERATION(n % 3 == 0 ? gelu(a) : n % 3 == 1 ? silu(a) : softplus(a)),
    OPERATION(n % 3 == 0 ? exp(sin(a)) : n % 3 == 1 ? log1p(a * a) : rsqrt(1 + a * a)),
    OPERATION(n % 3 == 0 ? erf(a) : n % 3 == 1 ? lgamma(2 + sin(a)) : atan2(a, 2 + sin(b))),
    OPERATION(pow(sigmoid(a), 1 + n % 3)),
    OPERATION(pow(2 + sin(a), cos(b))),
    OPERATION(logaddexp(a, b)),
    OPERATION(accumulated(a, b)),
    OPERATION(a * (n % 2) + zeros_like(b)),
    // Kinks and steps.
    OPERATION(n % 3 == 0 ? relu(a) : n % 3 == 1 ? abs(a) : clamp(a, -0.37, 0.41)),
    OPERATION(n % 2 == 0 ? maximum(a, b) : minimum(a, b)),
    OPERATION(where(untied(b) > 0, a, sin(b))),
    OPERATION(where(pattern(a.shape()) > 0, a, b)),
    OPERATION(a + floor(untied(b)).to(n % 2 == 0 ? kInt32 : kFloat32).to(kFloat64)),
    OPERATION(a * count_nonzero(untied(b) > 0)),
    OPERATION(n % 2 == 0 ? amax(a, some_dim(a, n / 2)) : amin(a)),
    OPERATION(sort(a, some_dim(a, n), n / 6 % 2 == 0).values),
    OPERATION(topk(a, 1 + n % 2, some_dim(a, n / 2)).values),
    // Along dims.
    OPERATION(sum(a, some_dim(a, n), n / 6 % 2 == 0)),
    OPERATION(sum(a * b, -1)),
    OPERATION(n % 2 == 0 ? mean(a) : sum(a, {0, -1})),
    OPERATION(var(a, some_dim(a, n), {.correction = 0})),
    OPERATION(prod(sin(a), some_dim(a, n))),
    OPERATION(cumsum(a, some_dim(a, n))),
    OPERATION(cumprod(cos(a), some_dim(a, n))),
    OPERATION(n / 6 % 2 == 0 ? softmax(a, some_dim(a, n)) : log_softmax(a, some_dim(a, n))),
    OPERATION(logsumexp(a, some_dim(a, n))),
    OPERATION(linalg::vector_norm(2 + sin(a), 1 + n % 3)),
    // Views and copies.
    OPERATION(transpose(a, some_dim(a, n), -1)),
    OPERATION(n % 2 == 0 ? flatten(a) : reshape(a, {2, -1})),
    OPERATION(n % 5 == 0 ? squeeze(a) : unsqueeze(a, n % (a.dim() + 1))),
    OPERATION(expand(a, broadcast_shapes(a.shape(), b.shape()))),
    OPERATION(n / 6 % 2 == 0 ? flip(a, some_dim(a, n)) : roll(a, 1)),
    OPERATION(n % 2 == 0 ? repeat(a, {2, 1}) : repeat_interleave(a, 2)),
    OPERATION(unfold(a, -1, 2, 1 + n % 2)),
    OPERATION(n % 2 == 0 ? pad(a, {1, n % 3 - 1}) : pad(unsqueeze(a, 0), {1, 0}, kReflect)),
    OPERATION(cat({a, b}, some_dim(a, n))),
    OPERATION(stack({a, b, a}, some_dim(a, n))),
    OPERATION(n % 3 == 0 ? diagonal(a) : n % 3 == 1 ? tril(a) : diag_embed(a)),
    // Indexing.
    OPERATION(a[n % 2]),
    OPERATION(a[0] * a[-1]),
    OPERATION(a[{kEllipsis, Slice({}, {}, n % 2 == 0 ? 2 : -2)}]),
    OPERATION(a[tensor({n % 2, 0, -1})]),
    OPERATION(a[indices_from(b, a.size(0))]),
    OPERATION(take_along_dim(sin(a), argsort(untied(a), some_dim(a, n)), some_dim(a, n))),
    OPERATION(index_put(a, {n % 2}, sum(b), n % 3 == 0)),
    OPERATION(index_put(a, {indices_from(flatten(b), a.size(0))}, sum(b), n % 2 == 0)),
    OPERATION(scatter_add(a, -1, indices_from(a, a.size(-1)), sin(a))),
    OPERATION(scatter_reduce(a, 0, indices_from(a, a.size(0)), cos(a), n % 2 == 0 ? ScatterReduction(kAmax) : kMean)),
    // Contractions.
    OPERATION(matmul(tanh(a), b)),
    OPERATION(matmul(filling(b, {2, a.size(0)}), a)),
    OPERATION(outer(flatten(a), flatten(tanh(b)))),
    OPERATION(einsum("i...,j->j...", tanh(a), b)),
    OPERATION(einsum("...i,...i,...j->...j", a, tanh(a), b)),
};
// clang-format on

#undef OPERATION

}  // namespace

Tensor is_high(const Tensor& x) { return sin(5 * sum(x)) > 0.123; }

const RandomOperation& draw_operation(Sampler& sampler) {
  const auto one_of = [&](std::span<const RandomOperation> table) -> const RandomOperation& {
    return table[sampler.below(std::ssize(table))];
  };
  const int64_t kind = sampler.below(13);
  if (kind < 2) return one_of(kControlOperations);
  return kind == 2 ? one_of(kLayerOperations) : one_of(kBasicOperations);
}

}  // namespace lamina::test
