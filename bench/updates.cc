// What a training step does to each parameter, beside its gradient. peers/torch_updates.py compares these.
#include "cases.h"
#include "harness.h"

namespace bench {

void add_update_cases() {
  using namespace lamina;
  static const Shape kShape = {4096, 4096};
  add_case("update/randn", [](benchmark::State& state) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(randn(kShape));
  });
  add_case("update/adam", [](benchmark::State& state) {
    const Tensor gradient = randn(kShape);
    auto optimizer = adam_step(adam_init(randn(kShape)), gradient);
    while (state.KeepRunning()) optimizer = adam_step(std::move(optimizer), gradient);
  });
}

}  // namespace bench
