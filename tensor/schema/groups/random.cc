#include <lamina/tensor/nn/init.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {
namespace {

/// C++ accepts `bernoulli(key)` too, but reads the key as probabilities, so `p` must not look optional.
Tensor keyed_bernoulli(const Tensor& key, const Tensor& p) { return bernoulli(key, p); }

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
  LAMINA_SCHEMA_NAMED("bernoulli", keyed_bernoulli, "key, input");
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
