#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/sorting.h>

#include <mutex>

namespace lamina {

using namespace internal;

namespace {

struct Generator {
  std::mutex mutex;
  uint64_t seed = 0;
  int64_t draws = 0;
};

constinit Generator generator;

Tensor next_key(const char* name) {
  const Call call(name);
  return next_random_key(Interpreter::innermost());
}

const Tensor& checked_key(const Tensor& key) {
  if (key.dtype() != kInt64 || key.dim() != 0) {
    fail("a key is a 0-d int64 tensor from random_key or split_key, but got ", key.dtype(), " of shape ", key.shape(),
         ".");
  }
  return key;
}

Tensor draw(const char* name, const Tensor& key, const Random& random) {
  const Call call(name);
  if (random.distribution != Random::kBits && !is_floating_point(random.dtype)) {
    fail("the dtype must be float32 or float64, but is ", random.dtype, ".");
  }
  check_shape(random.shape);
  return apply_primitive(random, checked_key(key));
}

}  // namespace

Tensor internal::next_random_key(Interpreter* level) {
  if (level != nullptr) return level->next_random_key();
  const std::lock_guard lock(generator.mutex);
  // Counting down keeps these apart from the keys that split_key derives from the same seed.
  return fold_key(random_key(generator.seed), INT64_MAX - generator.draws++);
}

void manual_seed(uint64_t seed) {
  const std::lock_guard lock(generator.mutex);
  generator.seed = seed;
  generator.draws = 0;
}

Tensor random_key(uint64_t seed) { return full({}, static_cast<int64_t>(seed), kInt64); }

Tensor split_key(const Tensor& key, int64_t count) {
  const Call call("split_key");
  check_shape({count});
  return fold_key(checked_key(key), arange(count, kInt64));
}

Tensor rand(const Shape& shape, DType dtype) { return rand(next_key("rand"), shape, dtype); }

Tensor rand(const Tensor& key, const Shape& shape, DType dtype) {
  return draw("rand", key, {Random::kUniform, shape, dtype});
}

Tensor randn(const Shape& shape, DType dtype) { return randn(next_key("randn"), shape, dtype); }

Tensor randn(const Tensor& key, const Shape& shape, DType dtype) {
  return draw("randn", key, {Random::kNormal, shape, dtype});
}

Tensor randperm(int64_t count) { return randperm(next_key("randperm"), count); }

// Threefry is a bijection of the counter, so there are no ties to bias the order.
Tensor randperm(const Tensor& key, int64_t count) {
  return argsort(draw("randperm", key, {Random::kBits, {count}, kInt64}));
}

}  // namespace lamina
