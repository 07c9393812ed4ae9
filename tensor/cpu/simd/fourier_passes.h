#pragma once

#include <cstdint>

namespace lamina::internal::backend {

/// Complex numbers, with their two parts apart.
template <class T>
struct Planes {
  T* real;
  T* imag;

  /// Transforming these gives the inverse transform of the originals, likewise swapped.
  Planes swapped() const { return {imag, real}; }
};

inline constexpr int kRadices[] = {4, 2, 3, 5, 7, 11, 13};

/// One pass of Stockham's algorithm, on `run` interleaved signals of `radix` times `groups` elements.
template <class T>
struct FourierPass {
  int radix;
  int64_t groups;
  int64_t run;
  /// The roots of unity of order `radix`, as pairs. Then, for each result of a butterfly but the first, the real parts
  /// of all groups' twiddles and their imaginary parts.
  const T* factors;
};

void run_pass(const FourierPass<float>& pass, Planes<float> from, Planes<float> to);
void run_pass(const FourierPass<double>& pass, Planes<double> from, Planes<double> to);

}  // namespace lamina::internal::backend
