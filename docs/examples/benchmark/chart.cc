#include "chart.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <set>
#include <stdexcept>

namespace example {
namespace {

constexpr double kLeft = 80, kRight = 540, kTop = 40, kBottom = 340;
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7"};

/// Maps numbers to pixels, logarithmically.
struct Axis {
  double lowest, highest, from, to;

  double operator()(double value) const {
    return highest > lowest ? from + (to - from) * std::log(value / lowest) / std::log(highest / lowest) : from;
  }
};

std::string text(double x, double y, const char* anchor, const std::string& words, const char* colour = "black") {
  return absl::StrFormat("<text x='%.1f' y='%.1f' text-anchor='%s' fill='%s'>%s</text>\n", x, y, anchor, colour, words);
}

}  // namespace

void write_chart(const std::string& path, const Rates& rates) {
  std::set<int64_t> batches;
  std::set<double> all;
  for (const auto& [method, points] : rates) {
    for (const auto& [batch, rate] : points) {
      batches.insert(batch);
      all.insert(rate);
    }
  }
  if (all.empty()) throw std::runtime_error("nothing was measured");
  const auto lowest_power = static_cast<int>(std::floor(std::log10(*all.begin())));
  const auto highest_power = static_cast<int>(std::floor(std::log10(*all.rbegin()))) + 1;
  const Axis x{static_cast<double>(*batches.begin()), static_cast<double>(*batches.rbegin()), kLeft, kRight};
  const Axis y{std::pow(10, lowest_power), std::pow(10, highest_power), kBottom, kTop};

  std::ofstream out(path);
  out << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 640 400' font-family='sans-serif' font-size='13'>\n"
      << "<rect width='640' height='400' fill='white'/>\n"
      << text(kLeft, kTop - 18, "start", "Per-sample gradients a second")
      << text((kLeft + kRight) / 2, kBottom + 45, "middle", "Batch size");
  for (int power = lowest_power; power <= highest_power; ++power) {
    const double rate = std::pow(10, power);
    out << absl::StrFormat("<path d='M%.1f %.1fH%.1f' stroke='#ddd'/>\n", kLeft, y(rate), kRight)
        << text(kLeft - 8, y(rate) + 4, "end", absl::StrFormat("%.9g", rate));
  }
  for (const int64_t batch : batches) out << text(x(batch), kBottom + 22, "middle", std::to_string(batch));
  for (size_t line = 0; const auto& [method, points] : rates) {
    const char* colour = kColours[line++ % kColours.size()];
    std::string corners;
    for (const auto& [batch, rate] : points) {
      absl::StrAppendFormat(&corners, "%.1f,%.1f ", x(batch), y(rate));
      out << absl::StrFormat("<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", x(batch), y(rate), colour);
    }
    out << absl::StrFormat("<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>\n", corners, colour)
        << text(kRight + 20, kTop + 20.0 * line, "start", method, colour);
  }
  out << "</svg>\n" << std::flush;
  if (!out) throw std::runtime_error("cannot write " + path);
}

}  // namespace example
