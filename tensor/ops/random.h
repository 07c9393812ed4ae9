#pragma once

#include <lamina/tensor/core/tensor.h>

#include <cstdint>

// Random numbers from a counter-based generator (Threefry), which is not cryptographic. Without a key they come from
// the process's generator, and inside `vmap` follow its `randomness` option. With a key they are a pure function of it.
namespace lamina {

/// Restarts the process's generator. It starts with seed 0, so runs repeat.
void manual_seed(uint64_t seed);

/// A key: a 0-d int64 tensor. Use each key once, and derive others from it.
Tensor random_key(uint64_t seed);

/// A vector of `count` new keys, to index or to map over.
Tensor split_key(const Tensor& key, int64_t count = 2);

/// Uniform in [0, 1).
Tensor rand(const Shape& shape, DType dtype = kFloat32);
Tensor rand(const Tensor& key, const Shape& shape, DType dtype = kFloat32);

/// Standard normal.
Tensor randn(const Shape& shape, DType dtype = kFloat32);
Tensor randn(const Tensor& key, const Shape& shape, DType dtype = kFloat32);

/// The integers from 0 to `count` - 1, shuffled, as int64.
Tensor randperm(int64_t count);
Tensor randperm(const Tensor& key, int64_t count);

}  // namespace lamina
