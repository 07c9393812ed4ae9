// The cost of one multiplication of tiny tensors under each nesting, its backward pass included.
#include "cases.h"
#include "harness.h"

namespace bench {
namespace {

using namespace lamina;

// Enough that entering and leaving the transforms hardly counts.
constexpr int kOperations = 200;

Tensor chain(const Tensor& x) {
  const Tensor factor = full({4}, 1.001);
  Tensor y = x;
  for (int i = 0; i < kOperations; ++i) y = y * factor;
  return sum(y);
}

template <class F>
void add_nesting(const std::string& name, const F& f, const Shape& shape) {
  const auto body = [f, shape](benchmark::State& state) {
    const Tensor x = ones(shape);
    while (state.KeepRunningBatch(kOperations)) benchmark::DoNotOptimize(f(x));
  };
  add_case("operation/" + name, body, benchmark::kNanosecond);
}

}  // namespace

void add_overhead_cases() {
  add_nesting("plain", chain, {4});
  add_nesting("vmap", vmap(chain), {2, 4});
  add_nesting("grad", grad(chain), {4});
  add_nesting("jvp", [](const Tensor& x) { return jvp(chain, std::tie(x), std::tie(x)); }, {4});
  add_nesting("vmap_vmap", vmap(vmap(chain)), {2, 2, 4});
  add_nesting("vmap_grad", vmap(grad(chain)), {2, 4});
  add_nesting("grad_vmap", grad(vmap(chain)), {2, 4});
  add_nesting("grad_grad", grad([](const Tensor& x) { return sum(grad(chain)(x) * x); }), {4});
}

}  // namespace bench
