#include <lamina/tensor/nn/init.h>
#include <lamina/tensor/ops/distributions.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {
namespace {

/// C++ accepts `bernoulli(key)` too, but reads the key as the parameter, so that must not look optional.
template <Tensor (*kDraw)(const Tensor&, const Tensor&)>
constexpr auto kKeyed = kDraw;
template <Tensor (*kDraw)(const Tensor&, const Tensor&, const Tensor&)>
constexpr auto kKeyedPair = kDraw;

}  // namespace

void add_random_schemas(Registry& registry) {
  LAMINA_SCHEMA(random_key, "seed");
  LAMINA_SCHEMA(split_key, "key, count");
  LAMINA_SCHEMA(rand, "size, dtype");
  LAMINA_SCHEMA(rand, "key, size, dtype");
  LAMINA_SCHEMA(randn, "size, dtype");
  LAMINA_SCHEMA(randn, "key, size, dtype");
  LAMINA_SCHEMA(randperm, "n");
  LAMINA_SCHEMA(randperm, "key, n");
  LAMINA_SCHEMA(randint, "low, high, size, dtype");
  LAMINA_SCHEMA(randint, "key, low, high, size, dtype");
  LAMINA_SCHEMA(bernoulli, "input");
  LAMINA_SCHEMA_NAMED("bernoulli", kKeyed<bernoulli>, "key, input");
  LAMINA_SCHEMA(rand_like, "input");
  LAMINA_SCHEMA_NAMED("rand_like", kKeyed<rand_like>, "key, input");
  LAMINA_SCHEMA(randn_like, "input");
  LAMINA_SCHEMA_NAMED("randn_like", kKeyed<randn_like>, "key, input");
  LAMINA_SCHEMA(rand_gamma, "concentration");
  LAMINA_SCHEMA_NAMED("rand_gamma", kKeyed<rand_gamma>, "key, concentration");
  LAMINA_SCHEMA(rand_beta, "a, b");
  LAMINA_SCHEMA_NAMED("rand_beta", kKeyedPair<rand_beta>, "key, a, b");
  LAMINA_SCHEMA(rand_dirichlet, "concentration");
  LAMINA_SCHEMA_NAMED("rand_dirichlet", kKeyed<rand_dirichlet>, "key, concentration");
  LAMINA_SCHEMA(rand_truncated_normal, "low, high");
  LAMINA_SCHEMA_NAMED("rand_truncated_normal", kKeyedPair<rand_truncated_normal>, "key, low, high");
  LAMINA_SCHEMA(rand_poisson, "rate");
  LAMINA_SCHEMA_NAMED("rand_poisson", kKeyed<rand_poisson>, "key, rate");
  LAMINA_SCHEMA(rand_categorical, "logits");
  LAMINA_SCHEMA_NAMED("rand_categorical", kKeyed<rand_categorical>, "key, logits");
  LAMINA_SCHEMA(multinomial, "input, num_samples, replacement");
  LAMINA_SCHEMA(multinomial, "key, input, num_samples, replacement");
  LAMINA_SCHEMA(kaiming_uniform, "size, **");
  LAMINA_SCHEMA(kaiming_uniform, "key, size, **");
  LAMINA_SCHEMA(kaiming_normal, "size, **");
  LAMINA_SCHEMA(kaiming_normal, "key, size, **");
  LAMINA_SCHEMA(xavier_uniform, "size, **");
  LAMINA_SCHEMA(xavier_uniform, "key, size, **");
  LAMINA_SCHEMA(xavier_normal, "size, **");
  LAMINA_SCHEMA(xavier_normal, "key, size, **");
}

}  // namespace lamina::internal
