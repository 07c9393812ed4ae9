#include <lamina/tensor/cpu/kernels/output_pixels.h>

namespace lamina::internal::backend {
namespace {

bool lies_inside(const WindowAxis& axis, int64_t output, int64_t tap) {
  const int64_t position = output * axis.stride + tap * axis.dilation - axis.before;
  return position >= 0 && position < axis.input;
}

}  // namespace

double TapsInside::wasted_share(const Windows& windows) {
  double useful = 1;
  for (const WindowAxis& axis : windows) {
    double inside = 0;
    for (int64_t output = 0; output < axis.output; ++output) {
      for (int64_t tap = 0; tap < axis.taps; ++tap) inside += lies_inside(axis, output, tap) ? 1 : 0;
    }
    useful *= inside / static_cast<double>(axis.output * axis.taps);
  }
  return 1 - useful;
}

TapsInside::TapsInside(const Windows& windows) : is_inside_(1, std::vector<bool>{true}) {
  for (const WindowAxis& axis : windows) {
    std::vector<std::vector<bool>> finer;
    for (const std::vector<bool>& outer : is_inside_) {
      for (int64_t tap = 0; tap < axis.taps; ++tap) {
        std::vector<bool>& pixels = finer.emplace_back(outer.size() * axis.output);
        for (int64_t i = 0; i < std::ssize(pixels); ++i)
          pixels[i] = outer[i / axis.output] && lies_inside(axis, i % axis.output, tap);
      }
    }
    is_inside_ = std::move(finer);
  }
}

Offsets TapsInside::of(const Offsets& table, const PixelRun& run, int64_t tap) const {
  const std::vector<bool>& is_inside = is_inside_[tap];
  Offsets kept;
  kept.reserve(run.count);
  for (int64_t pixel = run.first; pixel < run.first + run.count; ++pixel) {
    if (is_inside[pixel % is_inside.size()]) kept.push_back(table[pixel]);
  }
  if (kept.empty()) kept.push_back(table[run.first]);
  return kept;
}

}  // namespace lamina::internal::backend
