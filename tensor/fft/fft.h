#pragma once

#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

// Fourier transforms, which take n log n time at every length. A length that is given cuts the input, or pads it with
// zeros. Integers and halves are converted first.

namespace lamina::fft {

/// Which transform is divided by the length: the inverse one, the forward one, or each by its root.
using Normalization = OneOf<kBackward, kForward, kOrtho>;

/// The transform along one dim, and its inverse.
Tensor fft(const Tensor& x, std::optional<int64_t> n = {}, Dim dim = -1, Normalization norm = kBackward);
Tensor ifft(const Tensor& x, std::optional<int64_t> n = {}, Dim dim = -1, Normalization norm = kBackward);

/// The same for a real signal, whose spectrum holds its first n / 2 + 1 frequencies. `irfft` gives an even length
/// unless it is told `n`.
Tensor rfft(const Tensor& x, std::optional<int64_t> n = {}, Dim dim = -1, Normalization norm = kBackward);
Tensor irfft(const Tensor& x, std::optional<int64_t> n = {}, Dim dim = -1, Normalization norm = kBackward);

/// The same for a real spectrum, of which the signal holds half.
Tensor hfft(const Tensor& x, std::optional<int64_t> n = {}, Dim dim = -1, Normalization norm = kBackward);
Tensor ihfft(const Tensor& x, std::optional<int64_t> n = {}, Dim dim = -1, Normalization norm = kBackward);

/// Along several dims: by default all, or as many of the last as `s` has lengths. A length of -1 is the input's. The
/// last of the dims is the one that a real signal's spectrum halves.
Tensor fftn(const Tensor& x, const std::optional<Shape>& s = {}, const std::optional<Dims>& dims = {},
            Normalization norm = kBackward);
Tensor ifftn(const Tensor& x, const std::optional<Shape>& s = {}, const std::optional<Dims>& dims = {},
             Normalization norm = kBackward);
Tensor rfftn(const Tensor& x, const std::optional<Shape>& s = {}, const std::optional<Dims>& dims = {},
             Normalization norm = kBackward);
Tensor irfftn(const Tensor& x, const std::optional<Shape>& s = {}, const std::optional<Dims>& dims = {},
              Normalization norm = kBackward);

/// The same, by default along the last two dims.
Tensor fft2(const Tensor& x, const std::optional<Shape>& s = {}, const Dims& dims = {-2, -1},
            Normalization norm = kBackward);
Tensor ifft2(const Tensor& x, const std::optional<Shape>& s = {}, const Dims& dims = {-2, -1},
             Normalization norm = kBackward);
Tensor rfft2(const Tensor& x, const std::optional<Shape>& s = {}, const Dims& dims = {-2, -1},
             Normalization norm = kBackward);
Tensor irfft2(const Tensor& x, const std::optional<Shape>& s = {}, const Dims& dims = {-2, -1},
              Normalization norm = kBackward);

/// Moves frequency 0 to the middle of `dims`, and back.
Tensor fftshift(const Tensor& x, const Dims& dims = kAllDims);
Tensor ifftshift(const Tensor& x, const Dims& dims = kAllDims);

/// The frequencies of `fft` or `rfft`, for `n` samples that are `d` apart.
Tensor fftfreq(int64_t n, double d = 1, DType dtype = default_dtype());
Tensor rfftfreq(int64_t n, double d = 1, DType dtype = default_dtype());

}  // namespace lamina::fft
