#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace lamina::internal {

inline constexpr int kThreefryRounds = 20;
inline constexpr uint32_t kThreefryParity = 0x1BD11BDA;
inline constexpr std::array kThreefryRotations = {13, 15, 26, 6, 17, 29, 16, 24};

struct ThreefryWords {
  uint32_t low, high;
};

/// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011), with the low
/// halves as first words. It is statistically strong, but not cryptographic.
[[gnu::always_inline]] inline ThreefryWords threefry_words(uint64_t key, uint32_t counter_low, uint32_t counter_high) {
  const auto key_low = static_cast<uint32_t>(key);
  const auto key_high = static_cast<uint32_t>(key >> 32);
  const std::array<uint32_t, 3> schedule = {key_low, key_high, key_low ^ key_high ^ kThreefryParity};
  uint32_t low = counter_low + key_low;
  uint32_t high = counter_high + key_high;
#pragma GCC unroll 20
  for (uint32_t round = 0; round < kThreefryRounds; ++round) {
    low += high;
    high = std::rotl(high, kThreefryRotations[round % 8]) ^ low;
    if (round % 4 == 3) {
      const uint32_t injection = round / 4 + 1;
      low += schedule[injection % 3];
      high += schedule[(injection + 1) % 3] + injection;
    }
  }
  return {low, high};
}

inline uint64_t threefry(uint64_t key, uint64_t counter) {
  const auto [low, high] = threefry_words(key, static_cast<uint32_t>(counter), static_cast<uint32_t>(counter >> 32));
  return uint64_t{high} << 32 | low;
}

}  // namespace lamina::internal
