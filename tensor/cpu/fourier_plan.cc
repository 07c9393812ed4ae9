#include <lamina/tensor/cpu/complex_math.h>
#include <lamina/tensor/cpu/fourier_plan.h>
#include <lamina/tensor/graph/program.h>

#include <bit>
#include <numbers>
#include <span>

namespace lamina::internal::backend {
namespace {

/// exp(-2πik / order), as the product of entries of two short tables.
class RootsOfUnity {
 public:
  explicit RootsOfUnity(int64_t order) : bits_(static_cast<int>(std::bit_width(static_cast<uint64_t>(order)) / 2)) {
    const auto root = [&](int64_t k) { return std::polar(1.0L, -2 * std::numbers::pi_v<long double> * k / order); };
    for (int64_t k = 0; k < int64_t{1} << bits_; ++k) fine_.push_back(root(k));
    for (int64_t k = 0; k <= order >> bits_; ++k) coarse_.push_back(root(k << bits_));
  }

  std::complex<double> operator[](int64_t k) const {
    const std::complex<double> root(complex_math::mul(coarse_[k >> bits_], fine_[k & ((int64_t{1} << bits_) - 1)]));
    // Quarter turns are exact, so that the transform of small integers is too.
    const auto cleaned = [](double part) { return std::abs(part) < 1e-17 ? 0 : part; };
    return {cleaned(root.real()), cleaned(root.imag())};
  }

 private:
  int bits_;
  std::vector<std::complex<long double>> fine_, coarse_;
};

/// The least length from `least` on that is a power of two times 1, 3 or 5.
int64_t smooth_length(int64_t least) {
  const auto with_factor = [&](int64_t odd) {
    return odd * static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>((least + odd - 1) / odd)));
  };
  return std::min({with_factor(1), with_factor(3), with_factor(5)});
}

template <class T>
void multiply_rows(Planes<T> x, const std::vector<std::complex<T>>& factors, int64_t lanes) {
  for (int64_t row = 0; row < std::ssize(factors); ++row) {
    const T c = factors[row].real();
    const T s = factors[row].imag();
#pragma omp simd
    for (int64_t i = row * lanes; i < (row + 1) * lanes; ++i) {
      const T real = x.real[i];
      x.real[i] = real * c - x.imag[i] * s;
      x.imag[i] = real * s + x.imag[i] * c;
    }
  }
}

}  // namespace

template <class T>
std::shared_ptr<const FourierPlan<T>> FourierPlan<T>::of(int64_t size) {
  constexpr int64_t kLongestKept = 1 << 14;
  const auto make = [&] { return std::make_shared<const FourierPlan>(size); };
  if (size <= kLongestKept) {
    static const Memo& plans = *new Memo;
    return plans.get(key_of("", size), make);
  }
  // Of the long ones, each thread keeps its last.
  thread_local std::shared_ptr<const FourierPlan> last;
  if (last == nullptr || last->size_ != size) last = make();
  return last;
}

template <class T>
FourierPlan<T>::FourierPlan(int64_t size) : size_(size) {
  const RootsOfUnity halves(2 * size);
  for (int64_t k = 0; k <= size; ++k) half_turns_.emplace_back(halves[k]);
  int64_t rest = size;
  for (const int radix : kRadices) {
    for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
  }
  if (rest > 1) {
    plan_convolution();
    return;
  }
  int64_t length = size;
  for (const int radix : radices_) {
    for (int k = 0; k < radix; ++k) {
      const std::complex<T> root(halves[2 * size / radix * k]);
      factors_.insert(factors_.end(), {root.real(), root.imag()});
    }
    const int64_t groups = length / radix;
    for (int k = 1; k < radix; ++k) {
      factors_.resize(factors_.size() + 2 * groups);
      const auto twiddles = std::span(factors_).last(2 * groups);
      for (int64_t group = 0; group < groups; ++group) {
        const std::complex<T> twiddle(halves[2 * size / length * group * k]);
        twiddles[group] = twiddle.real();
        twiddles[groups + group] = twiddle.imag();
      }
    }
    length /= radix;
  }
}

template <class T>
void FourierPlan<T>::plan_convolution() {
  const int64_t length = smooth_length(2 * size_ - 1);
  inner_ = of(length);
  const RootsOfUnity halves(2 * size_);
  std::vector<double> memory(4 * length);
  Planes<double> filter{memory.data(), memory.data() + length};
  Planes<double> spare{memory.data() + 2 * length, memory.data() + 3 * length};
  for (int64_t k = 0, square = 0; k < size_; square = (square + 2 * k + 1) % (2 * size_), ++k) {
    chirp_.emplace_back(halves[square]);
    filter.real[k] = filter.real[(length - k) % length] = halves[square].real() / static_cast<double>(length);
    filter.imag[k] = filter.imag[(length - k) % length] = -halves[square].imag() / static_cast<double>(length);
  }
  FourierPlan<double>::of(length)->transform(filter, spare, 1);
  for (int64_t k = 0; k < length; ++k) filter_.emplace_back(filter.real[k], filter.imag[k]);
}

template <class T>
void FourierPlan<T>::transform(Planes<T>& data, Planes<T>& spare, int64_t lanes) const {
  if (inner_ != nullptr) {
    multiply_rows(data, chirp_, lanes);
    for (T* plane : {data.real, data.imag}) std::fill(plane + size_ * lanes, plane + capacity() * lanes, 0);
    inner_->transform(data, spare, lanes);
    multiply_rows(data, filter_, lanes);
    data = data.swapped();
    inner_->transform(data, spare, lanes);
    data = data.swapped();
    return multiply_rows(data, chirp_, lanes);
  }
  FourierPass<T> pass{1, size_, lanes, factors_.data()};
  for (const int radix : radices_) {
    pass.radix = radix;
    pass.groups /= radix;
    run_pass(pass, data, spare);
    std::swap(data, spare);
    pass.run *= radix;
    pass.factors += 2 * (radix + pass.groups * (radix - 1));
  }
}

template class FourierPlan<float>;
template class FourierPlan<double>;

}  // namespace lamina::internal::backend
