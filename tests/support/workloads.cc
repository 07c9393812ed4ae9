#include "support/workloads.h"

#include <lamina/transforms/compiler/tuning.h>

#include "support/sampler.h"

namespace lamina::test {
namespace {

using internal::Tensors;

Callback each(const Callback& f, const VmapOptions& options = {}) { return observed(vmap(observed(f), options)); }

Callback gradient(const Callback& f) { return observed(grad(observed(f))); }

Callback tangent(const Callback& f) {
  return [f = observed(f)](const Tensor& x) { return jvp(f, std::make_tuple(x), std::make_tuple(cos(x))).second; };
}

Tensor branch_by_sign(const Tensor& x) {
  return cond(sum(x) > 0, observed([](const Tensor& y) { return sum(y * y); }),
              observed([&](const Tensor& y) { return sum(sin(x) * y); }), x);
}

Tensor double_until_large(const Tensor& x) {
  return sum(while_loop(observed([](const Tensor& y) { return sum(abs(y)) < 5; }),
                        observed([](const Tensor& y) { return 2 * y; }), x));
}

Tensor running_product(const Tensor& x) {
  const auto step = [](const Tensor& carry, const Tensor& element) {
    enter_callback();
    return std::pair(carry * element, carry);
  };
  return sum(scan(step, tensor(1.0), x).second);
}

Callback cube_with_rules() {
  const Callback cube = observed([](const Tensor& x) { return x * x * x; });
  const auto slope = [](const Tensor& t, const Tensor& /*y*/, const Tensor& x) {
    enter_callback();
    return 3 * t * x * x;
  };
  return [op = custom_op("cube", cube).with_vjp(slope).with_jvp(slope).with_vmap(cube)](const Tensor& x) {
    return sum(op(x));
  };
}

Tensor root_of_sinh(const Tensor& x) {
  return custom_root(observed([&](const Tensor& y) { return sinh(y) - sum(x); }),
                     observed([&](const Tensor& /*guess*/) { return asinh(sum(x)); }), tensor(0.0));
}

/// Its keyless numbers are differenced away, since they change from call to call.
Tensor noisy(const Tensor& x) {
  const Tensor keyless = rand({2}, kFloat64);
  return dropout(random_key(1), x) + randn(split_key(random_key(2))[1], {2}, kFloat64) + (keyless - keyless);
}

Tensor through_a_buffer(const Tensor& x) {
  const BufferDebugMode mode;
  const Buffer buffer(x.shape(), x.dtype());
  copy_into(buffer, x);
  const Tensor stale = buffer.view();
  buffer.select(0, 1) += 1;
  return try_call(sin, stale).ok() ? x : 2 * buffer.view();
}

/// Goes on after an error from two levels further in.
Tensor recovering(const Tensor& x) {
  const Callback refused = [](const Tensor& y) { return matmul(y, ones({3, 3})); };
  const absl::StatusOr<Tensor> failure = try_call(each(gradient(refused)), x);
  return sum(x * x) * static_cast<int>(failure.status().code());
}

Tensor clipped_adam_step(const Tensor& gradients) {
  return adam_step(adam_init(gradients[0]), clipped_sum(gradients, 1)).params;
}

/// Shapes of this rank, and lists of this many tensors, are on the heap.
Tensor with_many_dims(const Tensor& x) {
  const Tensor deep = reshape(x, {1, 1, 1, 1, 1, 1, 1, 1, 2});
  return sum(cat({deep, deep, sin(deep), deep, deep}, 3));
}

}  // namespace

std::vector<Workload> small_workloads() {
  const Tensor x = tensor({{0.5, 1.0}, {-1.5, 0.25}, {2.0, -0.75}});
  const Tensor w = tensor({{2.0, 0.5}, {0.5, 3.0}});
  const Callback layer = observed([=](const Tensor& v) { return tanh(matmul(w, v)); });
  const Callback loss = [=](const Tensor& v) { return sum(layer(v) * v[0]); };
  const Callback watched = [=](const Tensor& v) {
    const AnomalyMode mode;
    return gradient(strong_zeros(observed(loss)))(v);
  };
  const Callback through_every_pass = [=](const Tensor& batch) {
    const Callback by_weight = [=](const Tensor& v) {
      return gradient([&](const Tensor& m) { return sum(sin(matmul(m, v))); })(w);
    };
    const Callback clipped = [=](const Tensor& all) { return clipped_sum(each(by_weight)(all), 1); };
    return internal::call_compiled({.ignores_cost = true}, nullptr, clipped, batch);
  };
  const Callback looping = [=](const Tensor& v) {
    const Callback half = observed([](const Tensor& h) { return h / 2; });
    const auto step = [&](const Tensor& h, const Tensor& /*unused*/) { return std::pair(half(h), sum(h)); };
    return sum(scan(step, v, zeros({8})).second);
  };
  const Callback staged = [=](const Tensor& batch) {
    const Callback f = [&](const Tensor& v) {
      return cond(sum(v) > 0, looping, [](const Tensor& y) { return sum(y); }, v);
    };
    // It makes no machine code, since LLVM cannot recover from a failed allocation.
    return each(gradient(internal::jit_with({}, f, batch[0])))(batch);
  };
  return {
      applying("vmap of grad", each(gradient(loss)), x),
      applying("grad of vmap in chunks", grad(vmap(loss, {.chunk_size = 2})), x),
      applying("jvp of grad", tangent(gradient(loss)), x[0]),
      applying("jit of a loop and a branch", staged, x),
      applying("compile of a loop", compile(gradient(looping)), x[0]),
      applying("jacrev", jacrev(layer), x[0]),
      applying("jacfwd", jacfwd(layer), x[0]),
      applying(
          "a shared pullback",
          [pullback = vjp(layer, x[0]).second](const Tensor& t) { return std::get<0>(pullback(t)); }, x[1]),
      applying("cond", each(gradient(branch_by_sign)), x),
      applying("while_loop", each(tangent(double_until_large)), x),
      applying("scan", gradient(running_product), x[0]),
      applying("custom_op", each(gradient(cube_with_rules())), x),
      applying("jvp of custom_op", tangent(cube_with_rules()), x[0]),
      applying("custom_root", gradient(root_of_sinh), x[0]),
      applying("checkpoint", each(gradient(checkpoint(loss))), x),
      applying("compile", compile(each(gradient(loss))), x),
      applying("compile with every pass", through_every_pass, x),
      applying("compile inside grad", gradient(compile(branch_by_sign)), x[0]),
      applying("random numbers", each(noisy, {.randomness = kDifferent}), x),
      applying("modes", watched, x[0]),
      applying("a Buffer", through_a_buffer, x),
      applying("an error", gradient(recovering), x),
      applying("an optimiser", clipped_adam_step, x),
      applying("many dims", each(gradient(with_many_dims)), x),
      applying("solve", gradient([=](const Tensor& a) { return sum(linalg::solve(a, x[0])) + linalg::det(a); }), w),
      applying(
          "a call by name", [](const Tensor& v) { return schema::call("sum", {v}, {{"dim", 1}}).as_tensor(); }, x),
  };
}

std::vector<Workload> large_workloads() {
  Sampler sampler("workloads");
  const Tensor w = sampler.uniform({128, 128}, kFloat32, -0.1, 0.1);
  const Tensor rows = sampler.uniform({256, 128}, kFloat32);
  const Tensor matrices = sampler.uniform({4, 48, 48}, kFloat64, -0.1, 0.1) + 3 * eye(48, kFloat64);
  const Tensor images = sampler.uniform({8, 4, 16, 16}, kFloat32);
  const Tensor filters = sampler.uniform({8, 4, 3, 3}, kFloat32);
  const Callback classifier = [=](const Tensor& row) { return logsumexp(layer_norm(gelu(matmul(w, row)), 128)); };
  const Callback factorize = [](const Tensor& a) {
    return sum(linalg::solve(a, a[0])) + sum(linalg::eigvalsh(a)) + sum(linalg::qr(a).r);
  };
  const Callback convolve = [=](const Tensor& image) { return sum(max_pool2d(conv2d(image, filters), 2)); };
  const Callback sorted = [](const Tensor& x) { return cumsum(sort(x).values, 0); };
  const Callback fused = [](const Tensor& x) { return sum(softmax(tanh(x) * x + 1, -1) * x, -1); };
  return {
      applying("matrix products", each(gradient(classifier)), rows),
      applying("factorisations", each(factorize), matrices),
      applying("convolutions", each(gradient(convolve)), images),
      applying("sorting", sorted, rows),
      applying("compiled chunks", compile(fused), repeat(rows, {8, 1})),
  };
}

}  // namespace lamina::test
