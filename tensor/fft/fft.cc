#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/fft/fft.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <cmath>

namespace lamina::fft {
namespace {

using namespace internal;

constexpr bool kDirect = false;
constexpr bool kInverse = true;

struct Transform {
  const char* name;
  Fourier::Kind kind;
  bool inverse;
  Normalization norm;
};

/// The result is scaled by the length to this power.
double power_of_length(const Transform& how) {
  if (how.norm == kOrtho) return -0.5;
  const bool divides = how.inverse ? how.norm == kBackward : how.norm == kForward;
  return divides ? -1 : 0;
}

Tensor resized(const Tensor& x, int dim, int64_t size) {
  if (x.size(dim) >= size) return narrow(x, dim, 0, size);
  return apply_primitive(Assemble{dim, size, {Range{0, x.size(dim)}}}, x);
}

Tensor along_one(const Transform& how, const Tensor& x, std::optional<int64_t> length, int dim) {
  const Call call(how.name);
  dim = existing_dim(x, dim);
  const int64_t n = length.value_or(how.kind == Fourier::kToReal ? 2 * (x.size(dim) - 1) : x.size(dim));
  if (n < 1) fail("a transform needs a length of at least 1, but got ", n, ".");
  if (how.kind == Fourier::kOfReal && is_complex(x.dtype())) fail("needs a real tensor, but got ", x.dtype(), ".");
  const DType dtype = computing_dtype(inexact(x.dtype()));
  const Tensor input = resized(x, dim, how.kind == Fourier::kToReal ? n / 2 + 1 : n)
                           .to(how.kind == Fourier::kOfReal ? dtype : complex_dtype(dtype));
  const double scale = std::pow(static_cast<double>(n), power_of_length(how));
  return apply_primitive(Fourier{how.kind, dim, n, how.inverse, scale}, input);
}

Tensor along_several(const Transform& how, Tensor x, const std::optional<Shape>& lengths,
                     const std::optional<Dims>& given) {
  const Call call(how.name);
  const bool takes_last = lengths && !given && rank_of(*lengths) <= x.dim();
  const Dims dims =
      takes_last ? dim_range(x.dim() - rank_of(*lengths), x.dim()) : resolve_dims(given.value_or(kAllDims), x.dim());
  if (lengths && lengths->size() != dims.size()) fail("got the lengths ", *lengths, " for the dims ", dims, ".");
  if (dims.empty() && how.kind != Fourier::kOfComplex) fail("needs at least one dim.");
  if (dims.empty()) return x.to(complex_dtype(inexact(x.dtype())));
  const auto transform = [&](size_t i) {
    const Fourier::Kind kind = i + 1 == dims.size() ? how.kind : Fourier::kOfComplex;
    std::optional<int64_t> n;
    if (lengths && (*lengths)[i] != -1) n = (*lengths)[i];
    x = along_one({how.name, kind, how.inverse, how.norm}, x, n, dims[i]);
  };
  // The last dim is the one that turns real into complex or back, so it goes first unless the result is real.
  for (size_t i = 0; i < dims.size(); ++i) transform(how.kind == Fourier::kToReal ? i : dims.size() - 1 - i);
  return x;
}

Tensor shifted(const char* name, Tensor x, const Dims& dims, int direction) {
  const Call call(name);
  for (const int dim : resolve_dims(dims, x.dim())) x = roll(x, direction * (x.size(dim) / 2), dim);
  return x;
}

Tensor frequencies(const char* name, bool is_one_sided, int64_t n, double d, DType dtype) {
  const Call call(name);
  if (n < 1) fail("n must be at least 1, but is ", n, ".");
  if (!is_inexact(dtype)) fail("the dtype must be floating, but is ", dtype, ".");
  const Tensor counts = arange(is_one_sided ? n / 2 + 1 : n, kFloat64);
  return ((is_one_sided ? counts : where(2 * counts < n, counts, counts - n)) / (static_cast<double>(n) * d)).to(dtype);
}

}  // namespace

Tensor fft(const Tensor& x, std::optional<int64_t> n, Dim dim, Normalization norm) {
  return along_one({"fft::fft", Fourier::kOfComplex, kDirect, norm}, x, n, dim);
}

Tensor ifft(const Tensor& x, std::optional<int64_t> n, Dim dim, Normalization norm) {
  return along_one({"fft::ifft", Fourier::kOfComplex, kInverse, norm}, x, n, dim);
}

Tensor rfft(const Tensor& x, std::optional<int64_t> n, Dim dim, Normalization norm) {
  return along_one({"fft::rfft", Fourier::kOfReal, kDirect, norm}, x, n, dim);
}

Tensor irfft(const Tensor& x, std::optional<int64_t> n, Dim dim, Normalization norm) {
  return along_one({"fft::irfft", Fourier::kToReal, kInverse, norm}, x, n, dim);
}

Tensor hfft(const Tensor& x, std::optional<int64_t> n, Dim dim, Normalization norm) {
  return along_one({"fft::hfft", Fourier::kToReal, kDirect, norm}, x, n, dim);
}

Tensor ihfft(const Tensor& x, std::optional<int64_t> n, Dim dim, Normalization norm) {
  return along_one({"fft::ihfft", Fourier::kOfReal, kInverse, norm}, x, n, dim);
}

Tensor fftn(const Tensor& x, const std::optional<Shape>& s, const std::optional<Dims>& dims, Normalization norm) {
  return along_several({"fft::fftn", Fourier::kOfComplex, kDirect, norm}, x, s, dims);
}

Tensor ifftn(const Tensor& x, const std::optional<Shape>& s, const std::optional<Dims>& dims, Normalization norm) {
  return along_several({"fft::ifftn", Fourier::kOfComplex, kInverse, norm}, x, s, dims);
}

Tensor rfftn(const Tensor& x, const std::optional<Shape>& s, const std::optional<Dims>& dims, Normalization norm) {
  return along_several({"fft::rfftn", Fourier::kOfReal, kDirect, norm}, x, s, dims);
}

Tensor irfftn(const Tensor& x, const std::optional<Shape>& s, const std::optional<Dims>& dims, Normalization norm) {
  return along_several({"fft::irfftn", Fourier::kToReal, kInverse, norm}, x, s, dims);
}

Tensor fft2(const Tensor& x, const std::optional<Shape>& s, const Dims& dims, Normalization norm) {
  return along_several({"fft::fft2", Fourier::kOfComplex, kDirect, norm}, x, s, dims);
}

Tensor ifft2(const Tensor& x, const std::optional<Shape>& s, const Dims& dims, Normalization norm) {
  return along_several({"fft::ifft2", Fourier::kOfComplex, kInverse, norm}, x, s, dims);
}

Tensor rfft2(const Tensor& x, const std::optional<Shape>& s, const Dims& dims, Normalization norm) {
  return along_several({"fft::rfft2", Fourier::kOfReal, kDirect, norm}, x, s, dims);
}

Tensor irfft2(const Tensor& x, const std::optional<Shape>& s, const Dims& dims, Normalization norm) {
  return along_several({"fft::irfft2", Fourier::kToReal, kInverse, norm}, x, s, dims);
}

Tensor fftshift(const Tensor& x, const Dims& dims) { return shifted("fft::fftshift", x, dims, 1); }
Tensor ifftshift(const Tensor& x, const Dims& dims) { return shifted("fft::ifftshift", x, dims, -1); }

Tensor fftfreq(int64_t n, double d, DType dtype) {
  return frequencies("fft::fftfreq", /*is_one_sided=*/false, n, d, dtype);
}
Tensor rfftfreq(int64_t n, double d, DType dtype) {
  return frequencies("fft::rfftfreq", /*is_one_sided=*/true, n, d, dtype);
}

}  // namespace lamina::fft
