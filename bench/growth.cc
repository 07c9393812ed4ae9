// Patterns whose cost must grow no faster than their size, each at two sizes, and a small step on a busy machine.
#include <functional>
#include <thread>

#include "cases.h"
#include "harness.h"

namespace bench {
namespace {

using namespace lamina;
using Rows = std::function<Tensor(const Tensor& x, int64_t row)>;

Tensor filled_by_rows(const Tensor& x) {
  Tensor filled = zeros_like(x);
  for (int64_t row = 0; row < x.size(0); ++row) filled = index_put(std::move(filled), {row}, x[row]);
  return filled;
}

/// The sum of `lookup` over all the rows.
auto over_rows(const Rows& lookup) {
  return [=](const Tensor& x) {
    Tensor total = zeros({});
    for (int64_t row = 0; row < x.size(0); ++row) total += sum(sin(lookup(x, row)));
    return total;
  };
}

/// The gradient of a loop in which two examples take different branches.
template <class Lookup>
Tensor gradient_with_branches(const Tensor& table, const Lookup& lookup) {
  const auto loop = [&](const Tensor& x, const Tensor& side) {
    return over_rows([&](const Tensor& all, int64_t row) { return lookup(all, row, side); })(x);
  };
  return vmap(grad(loop), {.in_dims = {kUnmapped, 0}})(table, tensor({1.0F, -1}));
}

Tensor in_cond(const Tensor& x, int64_t row, const Tensor& side) {
  return cond(side > 0, [&] { return x[row]; }, [&] { return -x[row]; });
}

Tensor in_while_loop(const Tensor& x, int64_t row, const Tensor& side) {
  using State = std::pair<Tensor, Tensor>;
  const auto step = [&](const State& s) { return State(s.first + 2, s.second + x[row]); };
  return while_loop([](const State& s) { return s.first < 0; }, step, State(side, zeros_like(x[0]))).second;
}

Tensor jacobian_of_a_list(const Tensor& x) {
  const auto results = [&](const Tensor& weights) {
    std::vector<Tensor> list;
    for (const Tensor& row : unbind(x)) list.push_back(sin(dot(weights, row)));
    return list;
  };
  return stack(jacrev(results)(x[0]));
}

Tensor columns_with_live_views(const Tensor& x) {
  const Buffer buffer({x.size(1), x.size(0)}, x.dtype());
  std::vector<Tensor> views;
  for (int64_t column = 0; column < x.size(0); ++column) {
    copy_into(buffer.select(1, column), x[column]);
    views.push_back(buffer.select(1, column).view());
  }
  return stack(views);
}

Tensor distances(const Tensor& x) { return sum(cdist(x, x + 1)); }

Tensor attention(const Tensor& x) {
  const Tensor heads = transpose(unflatten(x, 1, {4, -1}), 0, 1);
  return sum(scaled_dot_product_attention(heads, heads, heads));
}

void add_sizes(const std::string& name, int64_t size, const std::function<Tensor(const Tensor&)>& f) {
  for (const int64_t rows : {size, 10 * size}) {
    add_case(
        "growth/" + name + "/" + std::to_string(rows),
        [=](benchmark::State& state) {
          const Tensor x = Stream().uniform({rows, 128}, 1);
          measure(state, [&] { return f(x); });
        },
        benchmark::kMillisecond);
  }
}

/// Times a small training step while other threads keep every core busy.
void step_on_busy_cores(benchmark::State& state, int threads) {
  const int cores = get_num_threads();
  std::vector<std::jthread> others;
  others.reserve(cores);
  for (int core = 0; core < cores; ++core) {
    others.emplace_back([](const std::stop_token& token) {
      while (!token.stop_requested()) {
      }
    });
  }
  Stream stream;
  const Tensor x = stream.uniform({64, 256}, 1);
  const Tensor labels = stream.integers({64}, 10);
  const auto loss = [&](const std::pair<Tensor, Tensor>& w) {
    return cross_entropy(linear(tanh(linear(x, w.first)), w.second), labels);
  };
  auto model = adam_init(std::pair(stream.uniform({256, 256}, 0.1), stream.uniform({10, 256}, 0.1)));
  set_num_threads(threads == 0 ? cores : threads);
  while (state.KeepRunning()) benchmark::DoNotOptimize(adam_step(model, grad(loss)(model.params)));
  set_num_threads(cores);
}

}  // namespace

void add_growth_cases() {
  add_sizes("index_put", 1000, filled_by_rows);
  add_sizes("index_put_grad", 1000, grad([](const Tensor& x) { return sum(filled_by_rows(x)); }));
  add_sizes("embedding", 1000, grad(over_rows([](const Tensor& x, int64_t row) { return embedding(tensor(row), x); })));
  add_sizes("checkpoint", 1000,
            grad(over_rows([](const Tensor& x, int64_t row) { return checkpoint([&] { return exp(x[row]); })(); })));
  add_sizes("cond", 1000, [](const Tensor& x) { return gradient_with_branches(x, in_cond); });
  add_sizes("while_loop", 1000, [](const Tensor& x) { return gradient_with_branches(x, in_while_loop); });
  add_sizes("jacrev_of_list", 1000, jacobian_of_a_list);
  add_sizes("buffer_columns", 1000, columns_with_live_views);
  add_sizes("cdist", 160, distances);
  add_sizes("cdist_grad", 160, grad(distances));
  add_sizes("attention", 600, attention);
  add_sizes("attention_grad", 600, grad(attention));
  add_case("busy/one_thread", [](benchmark::State& state) { step_on_busy_cores(state, 1); });
  add_case("busy/all_threads", [](benchmark::State& state) { step_on_busy_cores(state, 0); });
}

}  // namespace bench
