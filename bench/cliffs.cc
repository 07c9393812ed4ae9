// One size at a time is swept under jit. Time per unit of work should never jump between neighbours.
#include <benchmark/benchmark.h>
#include <lamina/lamina.h>

#include <string>

#include "cases.h"
#include "harness.h"

namespace bench {
namespace {

using namespace lamina;

/// Every pair of coordinates interacts, so the Hessian is dense.
Tensor coupled_energy(const Tensor& x) { return log1p(dot(x, x)) * sum(tanh(x)); }

/// A ring of springs, for 100 steps.
Tensor ring(const Tensor& start) {
  const auto step = [](const Tensor& x, const Tensor& /*unused*/) {
    return std::pair(x + 0.1 * (roll(x, 1, 0) - 2 * x + roll(x, -1, 0) - x * x * x), std::tuple());
  };
  return scan(step, start, zeros({100})).first;
}

template <class F>
void add_size(const std::string& name, int64_t size, const F& f, const Shape& shape, int64_t units) {
  add_case("cliffs/" + name + "/" + std::to_string(size), [=](benchmark::State& state) {
    measure_call(state, Mode::kJit, f, Stream().uniform(shape, 1, kFloat64));
    state.counters["per_unit"] = {static_cast<double>(units),
                                  benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
  });
}

}  // namespace

void add_cliff_cases() {
  const auto hessians = vmap(hessian(coupled_energy));
  for (int64_t side = 2; side <= 64; side += 1 + side / 16)
    add_size("side", side, hessians, {512, side}, 512 * side * side);
  for (int64_t batch = 1; batch <= 100'000; batch += 1 + batch / 2)
    add_size("batch", batch, hessians, {batch, 6}, batch);
  for (int64_t size = 1; size <= 10'000; size += 1 + size / 3) add_size("state", size, ring, {size}, 100 * size);
  for (int64_t operations = 1000; operations <= 100'000; operations *= 10) {
    const auto chain = [=](const Tensor& x) {
      std::vector<Tensor> values = unbind(x);
      for (int64_t i = 0; i < operations / 5; ++i)
        values[i % 16] = values[(i + 3) % 16] * values[(i * 7) % 16] * 0.5 + (0.1 - values[i % 16] * 0.25);
      return stack(values);
    };
    add_size("operations", operations, chain, {16}, operations);
  }
}

}  // namespace bench
