#pragma once

#include <lamina/tensor/core/tensor.h>

#include <cstdint>

// Random numbers from a counter-based generator (Threefry), which is not cryptographic. Without a key they come from
// the process's generator, and inside `vmap` follow its `randomness` option. With a key they are a pure function of it.
namespace lamina {

/// Restarts the process's generator, so that runs repeat. Until then every run, and every forked child, draws fresh
/// numbers.
void manual_seed(uint64_t seed);

/// The generator's state as an int64 tensor, which can be saved. Restoring it repeats the draws that followed.
Tensor get_rng_state();
void set_rng_state(const Tensor& state);

/// A key: a 0-d int64 tensor. Use each key once, and derive others from it.
Tensor random_key(uint64_t seed);

/// A vector of `count` new keys, to index or to map over.
Tensor split_key(const Tensor& key, int64_t count = 2);

/// Uniform in [0, 1).
Tensor rand(const Shape& shape, DType dtype = default_dtype());
Tensor rand(const Tensor& key, const Shape& shape, DType dtype = default_dtype());

/// Standard normal. A complex number has variance 1/2 in each part.
Tensor randn(const Shape& shape, DType dtype = default_dtype());
Tensor randn(const Tensor& key, const Shape& shape, DType dtype = default_dtype());

/// The same with the shape and dtype of `x`.
Tensor rand_like(const Tensor& x);
Tensor rand_like(const Tensor& key, const Tensor& x);
Tensor randn_like(const Tensor& x);
Tensor randn_like(const Tensor& key, const Tensor& x);

/// Integers from `low` to `high` - 1, each as likely as the others to within (high - low) / 2^64.
Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype = kInt64);
Tensor randint(const Tensor& key, int64_t low, int64_t high, const Shape& shape, DType dtype = kInt64);

/// 1 with probability `p` and 0 otherwise, in the shape and dtype of `p`.
Tensor bernoulli(const Tensor& p);
Tensor bernoulli(const Tensor& key, const Tensor& p);

/// `count` indices into the last dim of `weights`, drawn in proportion to them.
Tensor multinomial(const Tensor& weights, int64_t count, bool replacement = false);
Tensor multinomial(const Tensor& key, const Tensor& weights, int64_t count, bool replacement = false);

/// The integers from 0 to `count` - 1, shuffled, as int64.
Tensor randperm(int64_t count);
Tensor randperm(const Tensor& key, int64_t count);

namespace internal {

/// The key for the operation `name`, which was given none.
Tensor next_key(const char* name);

}  // namespace internal
}  // namespace lamina
