#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/core/complex.h>
#include <lamina/tensor/cpu/lines.h>

#include <type_traits>

namespace lamina::internal::backend {

TensorList kernel(const Recurrence& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, results[0].dtype);
  const auto run = [&]<class T> {
    // Rounding errors add up along the line, so the running value is kept wide.
    using Wide = std::conditional_t<ComplexNumber<T>, std::complex<double>,
                                    std::conditional_t<std::floating_point<T>, double, int64_t>>;
    for_each_line<T, T, T>(out, operands[0], operands[1], p.dim, 4, [&](Line<T> y, Line<const T> a, Line<const T> b) {
      Wide running = p.from_one ? 1 : 0;
      for (int64_t step = 0; step < y.size; ++step) {
        const int64_t i = p.reverse ? y.size - 1 - step : step;
        // A factor of 0 drops the product, even if the other factor is not finite.
        const bool afresh = (!p.from_one && (step == 0 || a[i] == T(0))) || (p.strong_zeros && running == Wide(0));
        running = afresh ? Wide(b[i]) : Wide(a[i]) * running + Wide(b[i]);
        y[i] = static_cast<T>(running);
      }
    });
  };
  is_complex(out.dtype()) ? with_complex_type(out.dtype(), run) : with_type(out.dtype(), run);
  return out;
}

}  // namespace lamina::internal::backend
