#include <lamina/tensor/fft/fft.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {

void add_complex_schemas(Registry& registry) {
  LAMINA_SCHEMA(real, "input");
  LAMINA_SCHEMA(imag, "input");
  LAMINA_SCHEMA(conj, "input");
  LAMINA_SCHEMA(angle, "input");
  LAMINA_SCHEMA(sgn, "input");
  LAMINA_SCHEMA(view_as_real, "input");
  LAMINA_SCHEMA(view_as_complex, "input");
  LAMINA_SCHEMA(complex, "real, imag");
  LAMINA_SCHEMA(polar, "abs, angle");
  LAMINA_SCHEMA(vdot, "input, other");

  LAMINA_SCHEMA(fft::fft, "input, n=None, dim=-1, norm");
  LAMINA_SCHEMA(fft::ifft, "input, n=None, dim=-1, norm");
  LAMINA_SCHEMA(fft::rfft, "input, n=None, dim=-1, norm");
  LAMINA_SCHEMA(fft::irfft, "input, n=None, dim=-1, norm");
  LAMINA_SCHEMA(fft::hfft, "input, n=None, dim=-1, norm");
  LAMINA_SCHEMA(fft::ihfft, "input, n=None, dim=-1, norm");
  LAMINA_SCHEMA(fft::fftn, "input, s=None, dim=None, norm");
  LAMINA_SCHEMA(fft::ifftn, "input, s=None, dim=None, norm");
  LAMINA_SCHEMA(fft::rfftn, "input, s=None, dim=None, norm");
  LAMINA_SCHEMA(fft::irfftn, "input, s=None, dim=None, norm");
  LAMINA_SCHEMA(fft::fft2, "input, s=None, dim=[-2, -1], norm");
  LAMINA_SCHEMA(fft::ifft2, "input, s=None, dim=[-2, -1], norm");
  LAMINA_SCHEMA(fft::rfft2, "input, s=None, dim=[-2, -1], norm");
  LAMINA_SCHEMA(fft::irfft2, "input, s=None, dim=[-2, -1], norm");
  LAMINA_SCHEMA(fft::fftshift, "input, dim");
  LAMINA_SCHEMA(fft::ifftshift, "input, dim");
  LAMINA_SCHEMA(fft::fftfreq, "n, d=1.0, dtype");
  LAMINA_SCHEMA(fft::rfftfreq, "n, d=1.0, dtype");
}

}  // namespace lamina::internal
