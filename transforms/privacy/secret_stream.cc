#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/privacy/secret_stream.h>
#include <sodium.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

/// So many pairs of numbers are drawn at a time, and stay in the cache.
constexpr int64_t kPairs = 2048;

/// 52 random bits as a number in [0, 1).
double fraction_from(uint64_t word) { return std::bit_cast<double>(std::bit_cast<uint64_t>(1.0) | word >> 12) - 1; }

/// Two vectors of standard normal numbers, by Box and Muller's method.
std::array<Tensor, 2> normal_pairs(const SecretStream& stream, uint64_t part, int64_t count) {
  std::array<uint64_t, 2 * kPairs> words;
  stream.fill(std::as_writable_bytes(std::span(words).first(2 * count)), part);
  const Tensor tail = uninitialized({count}, kFloat64);
  const Tensor angle = uninitialized({count}, kFloat64);
  auto* tails = dense(tail).data<double>();
  auto* angles = dense(angle).data<double>();
  for (int64_t i = 0; i < count; ++i) {
    // The radius gets the 24 bits that are left over too, so that it reaches beyond 10 standard deviations.
    const auto low_bits = static_cast<int32_t>((words[i] & 0xFFF) << 12 | (words[count + i] & 0xFFF));
    tails[i] = fraction_from(words[i]) + (low_bits + 0.5) * 0x1p-76;
    angles[i] = 2 * std::numbers::pi * fraction_from(words[count + i]);
  }
  const Tensor radius = sqrt(-2 * log(tail));
  return {radius * cos(angle), radius * sin(angle)};
}

}  // namespace

SecretStream::SecretStream() {
  if (sodium_init() < 0) fail(Cause::kFailedPrecondition, "libsodium cannot start, so there is no secure randomness.");
}

SecretStream SecretStream::fresh() {
  SecretStream stream;
  randombytes_buf(stream.key_.data(), stream.key_.size());
  return stream;
}

SecretStream SecretStream::repeatable(uint64_t seed, int64_t step, int purpose) {
  SecretStream stream;
  stream.key_ = std::bit_cast<decltype(key_)>(std::array<int64_t, 4>{static_cast<int64_t>(seed), step, purpose, 0});
  return stream;
}

SecretStream::SecretStream(const Tensor& key) : SecretStream() {
  std::ranges::copy(key.to_vector<uint8_t>(), key_.begin());
}

Tensor SecretStream::key() const { return tensor(std::vector(key_.begin(), key_.end())); }

SecretStream::~SecretStream() { sodium_memzero(key_.data(), key_.size()); }

void SecretStream::fill(std::span<std::byte> out, uint64_t part) const {
  const auto nonce = std::bit_cast<std::array<uint8_t, crypto_stream_chacha20_NONCEBYTES>>(part);
  crypto_stream_chacha20(reinterpret_cast<uint8_t*>(out.data()), out.size(), nonce.data(), key_.data());
}

// Each number has a uniform draw of unlimited precision, which is held against the rate a byte at a time. Nearly all
// are decided by the first.
std::vector<int64_t> SecretStream::sample(int64_t count, double rate) const {
  constexpr int64_t kBlock = 1 << 16;
  std::vector<int64_t> taken;
  std::vector<int64_t> undecided;
  std::vector<uint8_t> digits;
  uint64_t part = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    undecided.resize(std::min(kBlock, count - first));
    std::iota(undecided.begin(), undecided.end(), first);
    for (double rest = rate; rest > 0 && !undecided.empty();) {
      double digit = 0;
      rest = std::modf(256 * rest, &digit);
      digits.resize(undecided.size());
      fill(std::as_writable_bytes(std::span(digits)), part++);
      size_t ties = 0;
      for (size_t i = 0; i < digits.size(); ++i) {
        if (digits[i] < digit) taken.push_back(undecided[i]);
        if (digits[i] == digit) undecided[ties++] = undecided[i];
      }
      undecided.resize(ties);
    }
  }
  std::ranges::sort(taken);
  return taken;
}

// The last bits of a floating sum show what the noise was added to (Mironov, 2012; Jin et al. and Haney et al., 2022).
// So the sum is made in float64, and rounded to a grid that is far coarser than any gap in the noise and far finer than
// the noise itself. Whatever the tensor held, the same results are then possible.
Tensors SecretStream::with_noise(Tensors tensors, double deviation) const {
  constexpr int kBitsKept = 12;
  const double grid = std::ldexp(1, std::ilogb(deviation) - kBitsKept);
  uint64_t first_part = 0;
  for (Tensor& x : tensors) {
    const Tensor values = backend::contiguous(x);
    x = uninitialized(x.shape(), x.dtype());
    const auto add_to_block = [&](int64_t block) {
      const int64_t first = 2 * kPairs * block;
      const int64_t size = std::min(2 * kPairs, x.numel() - first);
      const int64_t pairs = (size + 1) / 2;
      for (int64_t done = 0; Tensor & noise : normal_pairs(*this, first_part + block, pairs)) {
        const int64_t count = std::min(pairs, size - done);
        const auto part_of = [&](const Tensor& all) { return dense(all).view({count}, {1}, first + done); };
        Tensor steps = dense(noise).view({count}, {1}) * (deviation / grid) + part_of(values).to(kFloat64) / grid;
        // Adding 0 hides the sign of a zero.
        backend::copy_into(part_of(x), round(steps) * grid + 0.0);
        done += count;
      }
    };
    const int64_t blocks = backend::ceil_div(x.numel(), 2 * kPairs);
    backend::parallel_for(blocks, 16 * kPairs, [&](int64_t begin, int64_t end) {
      const PrivateBlocks warm_memory;
      for (int64_t block = begin; block < end; ++block) add_to_block(block);
    });
    first_part += blocks;
  }
  return tensors;
}

}  // namespace lamina::internal
