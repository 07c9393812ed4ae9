// Exports one Jacobian for each processor named after the folder, as the C functions jacobian_0, jacobian_1 and so on.
#include <lamina/lamina.h>

#include <string>

using namespace lamina;

int main(int argc, char** argv) {
  const Tensor weights = tensor({2.0, 3.0});
  const auto f = [&](const Tensor& x) {
    check(x[0] > 0, "\"x\" */ must be positive ?\?/\n");
    const auto step = [&](const Tensor& y, const Tensor& /*unused*/) { return std::pair(y * x[1], std::tuple()); };
    return weights * stack({sin(x[0]) * exp(x[1]), scan(step, log(x[0]), zeros({5})).first});
  };
  const auto jacobians = jit(vmap(jacfwd(f)), zeros({37, 2}, kFloat64));
  for (int i = 2; i < argc; ++i)
    export_c(jacobians, argv[1] + ("/jacobian_" + std::to_string(i - 2)), {.cpu = argv[i]});
}
