#pragma once

#include <lamina/tensor/core/tensor.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace lamina::internal {

/// Random numbers from ChaCha20. A key serves for one draw, so no state is kept that a fork or a checkpoint could copy.
class SecretStream {
 public:
  /// With a key from the operating system.
  static SecretStream fresh();
  /// With a key that anyone who knows the three numbers can make.
  static SecretStream repeatable(uint64_t seed, int64_t step, int purpose);

  /// The key, to be sent to other ranks.
  explicit SecretStream(const Tensor& key);
  Tensor key() const;

  SecretStream(const SecretStream&) = default;
  SecretStream& operator=(const SecretStream&) = default;
  ~SecretStream();

  /// Fills `out` from the start of one of 2^64 independent parts of the stream.
  void fill(std::span<std::byte> out, uint64_t part) const;

  /// The numbers below `count`, each taken with probability exactly `rate`.
  std::vector<int64_t> sample(int64_t count, double rate) const;

  /// Each of the plain floating `tensors`, plus Gaussian noise of its own.
  Tensors with_noise(Tensors tensors, double deviation) const;

 private:
  SecretStream();

  std::array<uint8_t, 32> key_{};
};

}  // namespace lamina::internal
