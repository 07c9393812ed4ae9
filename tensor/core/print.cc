#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/tensor.h>

#include <lamina/tensor/core/complex.h>
#include <lamina/tensor/core/float_mode.h>
#include <array>
#include <charconv>
#include <cmath>
#include <ostream>
#include <vector>

namespace lamina {
namespace internal {
namespace {

// NumPy's default print options.
constexpr int64_t kSummaryThreshold = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 75;
constexpr int kPrecision = 8;

constexpr std::string_view kPrefix = "tensor(";
constexpr int64_t kGap = -1;

/// The indices shown along a dim, with `kGap` where some are left out.
std::vector<int64_t> shown_indices(const Tensor& x, int dim) {
  const int64_t size = x.size(dim);
  const bool summarise = x.numel() > kSummaryThreshold && size > 2 * kEdgeItems;
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < size; ++i) {
    if (summarise && i == kEdgeItems) {
      indices.push_back(kGap);
      i = size - kEdgeItems;
    }
    indices.push_back(i);
  }
  return indices;
}

/// Many short dims leave a summary with nothing to leave out.
bool is_too_long_to_show(const Tensor& x) {
  constexpr int64_t kMostShown = 100'000;
  int64_t shown = 1;
  for (const int64_t size : x.shape()) shown *= std::min(size, 2 * kEdgeItems);
  return shown > kMostShown;
}

template <class T>
void collect_shown(const Tensor& x, int dim, const T* first, std::vector<T>& values) {
  if (dim == x.dim()) return values.push_back(*first);
  for (const int64_t i : shown_indices(x, dim)) {
    if (i != kGap) collect_shown(x, dim + 1, first + i * dense(x).strides()[dim], values);
  }
}

/// A finite number in the parts that are aligned down a column.
struct Digits {
  std::string whole, fraction, exponent;
};

/// The shortest digits that identify `value`, cut to `kPrecision` decimals.
template <class T>
Digits digits_of(T value, std::chars_format format) {
  const auto split = [&](auto... precision) {
    std::array<char, 64> buffer{};
    const std::string text(buffer.begin(),
                           std::to_chars(buffer.begin(), buffer.end(), value, format, precision...).ptr);
    const size_t exponent = std::min(text.find('e'), text.size());
    const size_t point = std::min(text.find('.'), exponent);
    return Digits{text.substr(0, point), point < exponent ? text.substr(point + 1, exponent - point - 1) : "",
                  text.substr(exponent)};
  };
  Digits digits = split();
  if (digits.fraction.size() > kPrecision) digits = split(kPrecision);
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

template <std::floating_point T>
std::vector<std::string> format_elements(const std::vector<T>& values) {
  T largest = 0;
  T smallest = INFINITY;
  for (const T value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    largest = std::max(largest, std::abs(value));
    smallest = std::min(smallest, std::abs(value));
  }
  const bool scientific = largest >= T{1e8F} || smallest < static_cast<T>(1e-4) || largest / smallest > 1000;
  const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;

  size_t decimals = 0;
  for (const T value : values) {
    if (std::isfinite(value)) decimals = std::max(decimals, digits_of(value, format).fraction.size());
  }
  std::vector<std::string> texts;
  for (const T value : values) {
    if (!std::isfinite(value)) {
      texts.push_back(std::isnan(value) ? "nan" : absl::StrCat(value));
      continue;
    }
    Digits digits = digits_of(value, format);
    digits.fraction.resize(decimals, scientific ? '0' : ' ');
    texts.push_back(absl::StrCat(digits.whole, ".", digits.fraction, digits.exponent));
  }
  return texts;
}

template <std::integral T>
std::vector<std::string> format_elements(const std::vector<T>& values) {
  std::vector<std::string> texts;
  for (const T value : values) {
    if constexpr (std::same_as<T, bool>) {
      texts.emplace_back(value ? "true" : "false");
    } else {
      texts.push_back(std::to_string(value));
    }
  }
  return texts;
}

/// Each half is shown as the shortest decimal that rounds to it.
template <Half T>
std::vector<std::string> format_elements(const std::vector<T>& values) {
  const auto shortest = [](float value) {
    for (int digits = 1; std::isfinite(value); ++digits) {
      std::array<char, 32> text{};
      float cut = 0;
      std::from_chars(text.begin(),
                      std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr, cut);
      if (T(cut) == value) return cut;
    }
    return value;
  };
  std::vector<float> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), shortest);
  return format_elements(numbers);
}

template <ComplexNumber T>
std::vector<std::string> format_elements(const std::vector<T>& values) {
  std::array<std::vector<RealOf<T>>, 2> parts;
  for (const T& z : values) {
    parts[0].push_back(z.real());
    parts[1].push_back(std::abs(z.imag()));
  }
  std::vector<std::string> texts = format_elements(parts[0]);
  std::vector<std::string> imaginaries = format_elements(parts[1]);
  for (size_t i = 0; i < texts.size(); ++i) {
    std::string& imaginary = imaginaries[i];
    imaginary.insert(imaginary.find_last_not_of(' ') + 1, "j");
    texts[i] += (std::signbit(values[i].imag()) ? "-" : "+") + imaginary;
  }
  return texts;
}

/// Lays the shown elements of a plain tensor out in nested brackets.
class Printer {
 public:
  explicit Printer(const Tensor& x) : x_(x) {
    const auto format = [&]<class T> {
      std::vector<T> values;
      collect_shown(x, 0, dense(x).data<T>(), values);
      elements_ = format_elements(values);
    };
    with_any_type(x.dtype(), format);
    for (const std::string& element : elements_) width_ = std::max(width_, element.size());
  }

  std::string print() && {
    print_block(0);
    return std::move(text_);
  }

 private:
  void print_block(int dim) {
    if (dim == x_.dim()) {
      const std::string& element = elements_[next_++];
      text_.append(width_ - element.size(), ' ').append(element);
      return;
    }
    text_ += '[';
    for (const int64_t i : shown_indices(x_, dim)) {
      if (i != 0) separate(dim, i == kGap ? 3 : width_);
      if (i == kGap) {
        text_ += "...";
      } else {
        print_block(dim + 1);
      }
    }
    text_ += ']';
  }

  void separate(int dim, size_t next_width) {
    text_ += ',';
    const size_t column = text_.size() - (text_.rfind('\n') + 1);
    const bool fits = column + 1 + next_width + x_.dim() + 1 <= kLineWidth;
    const int line_breaks = dim + 1 < x_.dim() ? x_.dim() - dim - 1 : static_cast<int>(!fits);
    text_.append(line_breaks, '\n');
    text_.append(line_breaks == 0 ? 1 : kPrefix.size() + dim + 1, ' ');
  }

  const Tensor& x_;
  std::vector<std::string> elements_;
  size_t width_ = 0;
  size_t next_ = 0;
  std::string text_{kPrefix};
};

}  // namespace
}  // namespace internal

std::string to_string(const Tensor& x) {
  const internal::StandardFloatMode mode;
  if (!x.defined()) return "tensor(undefined)";
  if (const internal::Wrapper* wrapper = internal::wrapper_of(x)) {
    if (wrapper->is_pending()) {
      return absl::StrCat("tensor(traced, shape=", to_string(x.shape()), ", dtype=", to_string(x.dtype()), ")");
    }
    const bool ended = wrapper->is_transparent() && !wrapper->interpreter().is_alive();
    if (ended || wrapper->describe().empty()) return to_string(wrapper->value());
    const std::string value = absl::StrReplaceAll(to_string(wrapper->value()), {{"\n\n", "\n\n  "}, {"\n", "\n  "}});
    return absl::StrCat(wrapper->describe(), ", value=\n  ", value, ")");
  }
  if (x.device() == kMeta) {
    return absl::StrCat("tensor(..., shape=", to_string(x.shape()), ", dtype=", to_string(x.dtype()), ", device=meta)");
  }
  internal::dense(x).storage().check_unchanged();
  std::string text = x.numel() == 0                     ? "tensor([]"
                     : internal::is_too_long_to_show(x) ? "tensor(..."
                                                        : internal::Printer(x).print();
  if (x.numel() == 0 || x.numel() > internal::kSummaryThreshold) text += ", shape=" + to_string(x.shape());
  return absl::StrCat(text, ", dtype=", to_string(x.dtype()), ")");
}

std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_string(x); }

}  // namespace lamina
