#include <lamina/lamina.h>

#include <iostream>

using namespace lamina;

struct Mlp {
  Tensor w1, b1, w2, b2;
  LAMINA_FIELDS(w1, b1, w2, b2);
};

Tensor loss(const Mlp& p, const Tensor& x, const Tensor& label) {  // For one example.
  return cross_entropy(linear(relu(linear(x, p.w1, p.b1)), p.w2, p.b2), label);
}

int main() {
  const Mlp params{randn({16, 8}), zeros({16}), randn({3, 16}), zeros({3})};
  const Tensor images = randn({4, 8});
  const Tensor labels = tensor({0, 2, 1, 2});

  const Mlp each = vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(params, images, labels);
  const Mlp total = grad(vmap(loss, {.in_dims = {kUnmapped, 0, 0}}))(params, images, labels);

  std::cout << each.w1.shape() << '\n' << each.b2 << '\n';  // [4, 16, 8], then a row for each example.
  return allclose(sum(each.w1, 0), total.w1, {.atol = 1e-5}) ? 0 : 1;
}
