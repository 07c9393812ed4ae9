// Transforms several lines at once, each in a lane of the vectors. An even number of real elements is transformed as
// half as many complex ones.

#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/fourier_plan.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/square.h>

namespace lamina::internal::backend {
namespace {

constexpr int64_t kMostLines = 16;

template <class T>
class LineTransforms {
 public:
  LineTransforms(const Fourier& p, const FourierPlan<T>& plan, int64_t lanes, const DenseTensor& in,
                 const DenseTensor& out)
      : p_(p),
        plan_(plan),
        lanes_(lanes),
        is_halved_(is_halved(p)),
        size_(complex_size(p)),
        in_step_(in.strides()[p.dim] * (p.kind == Fourier::kOfReal ? 1 : 2)),
        out_step_(out.strides()[p.dim] * (p.kind == Fourier::kToReal ? 1 : 2)) {
    // Planes that start a few cache lines apart do not evict one another.
    const int64_t plane = ceil_div((plan.capacity() + 1) * lanes, 1024) * 1024 + 208;
    memory_ = uninitialized({4 * plane}, dtype_of<T>());
    T* first = dense(memory_).template data<T>();
    data_ = {first, first + plane};
    spare_ = {first + 2 * plane, first + 3 * plane};
  }

  static bool is_halved(const Fourier& p) { return p.kind != Fourier::kOfComplex && p.size % 2 == 0; }
  static int64_t complex_size(const Fourier& p) { return is_halved(p) ? p.size / 2 : p.size; }

  void add(const std::byte* in, std::byte* out) {
    ins_[count_] = reinterpret_cast<const T*>(in);
    outs_[count_] = reinterpret_cast<T*>(out);
    if (++count_ == lanes_) flush();
  }

  // An inverse transform is the conjugate of the forward one of the conjugate.
  void flush() {
    if (count_ == 0) return;
    // Idle lanes repeat the first line.
    std::fill(ins_.begin() + count_, ins_.end(), ins_[0]);
    std::fill(outs_.begin() + count_, outs_.end(), outs_[0]);
    const T sign = p_.inverse ? -1 : 1;
    const auto scale = static_cast<T>(p_.scale);
    if (p_.kind == Fourier::kOfComplex) {
      read(size_, in_step_, 1, sign);
    } else if (p_.kind == Fourier::kToReal) {
      read_half_spectrum(sign);
    } else {
      is_halved_ ? read(size_, 2 * in_step_, in_step_, 1) : read_real();
    }
    plan_.transform(data_, spare_, lanes_);
    if (p_.kind == Fourier::kOfReal && is_halved_) untangle(/*is_spectrum=*/true);
    if (p_.kind != Fourier::kToReal) {
      write(p_.kind == Fourier::kOfReal ? p_.size / 2 + 1 : size_, out_step_, 1, scale, sign * scale);
    } else {
      is_halved_ ? write(size_, 2 * out_step_, out_step_, scale, scale) : write_real(scale);
    }
    count_ = 0;
  }

 private:
  /// Four doubles do not fit the vectors that this file is compiled for.
  static constexpr bool kHasSquares = sizeof(T) == 4;

  /// Calls `move(line, index, place in the planes)` for the indices from `begin` to `end`, by tiles that stay in the
  /// cache.
  template <class Move>
  void for_each_element(int64_t begin, int64_t end, const Move& move) const {
    constexpr int64_t kTileLength = 32;
    const int64_t lanes = lanes_;
    for (int64_t first = begin; first < end; first += kTileLength) {
      const int64_t last = std::min(first + kTileLength, end);
      for (int64_t line = 0; line < lanes; ++line) {
#pragma GCC unroll 4
        for (int64_t i = first; i < last; ++i) move(line, i, i * lanes + line);
      }
    }
  }

  /// Reads lines of adjacent pairs with vectors, and gives how many elements of each that took.
  int64_t read_pairs(int64_t count, T sign) {
    const auto ins = ins_;
    const Planes<T> data = data_;
    const int64_t lanes = lanes_;
    if (lanes == 1) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        data.real[i] = ins[0][2 * i];
        data.imag[i] = sign * ins[0][2 * i + 1];
      }
      return count;
    }
    if (!kHasSquares) return 0;
    for (int64_t line = 0; line < lanes; line += 4) {
      for (int64_t i = 0; i + 2 <= count; i += 2) {
        Square<T> square;
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) square.load(k, ins[line + k] + 2 * i);
        square.transpose();
#pragma GCC unroll 2
        for (int k = 0; k < 2; ++k) {
          square.rows[2 * k + 1] *= sign;
          square.store(2 * k, data.real + (i + k) * lanes + line);
          square.store(2 * k + 1, data.imag + (i + k) * lanes + line);
        }
      }
    }
    return count / 2 * 2;
  }

  /// The reverse of that.
  int64_t write_pairs(int64_t count, T real_scale, T imag_scale) const {
    const auto outs = outs_;
    const Planes<T> data = data_;
    const int64_t lanes = lanes_;
    if (lanes == 1) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        outs[0][2 * i] = real_scale * data.real[i];
        outs[0][2 * i + 1] = imag_scale * data.imag[i];
      }
      return count;
    }
    if (!kHasSquares) return 0;
    for (int64_t line = 0; line < lanes; line += 4) {
      for (int64_t i = 0; i + 2 <= count; i += 2) {
        Square<T> square;
#pragma GCC unroll 2
        for (int k = 0; k < 2; ++k) {
          square.load(2 * k, data.real + (i + k) * lanes + line);
          square.load(2 * k + 1, data.imag + (i + k) * lanes + line);
          square.rows[2 * k] *= real_scale;
          square.rows[2 * k + 1] *= imag_scale;
        }
        square.transpose();
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) square.store(k, outs[line + k] + 2 * i);
      }
    }
    return count / 2 * 2;
  }

  /// Elements are `step` apart, and their imaginary parts come `gap` after their real ones.
  void read(int64_t count, int64_t step, int64_t gap, T sign) {
    const int64_t done = step == 2 && gap == 1 ? read_pairs(count, sign) : 0;
    for_each_element(done, count, [=, ins = ins_, data = data_](int64_t line, int64_t i, int64_t place) {
      data.real[place] = ins[line][i * step];
      data.imag[place] = sign * ins[line][i * step + gap];
    });
  }

  void read_real() {
    read(size_, in_step_, 0, 1);
    std::fill_n(data_.imag, size_ * lanes_, 0);
  }

  /// The imaginary parts of the frequencies that are their own mirror images are ignored.
  void read_half_spectrum(T sign) {
    read(p_.size / 2 + 1, in_step_, 1, sign);
    std::fill_n(data_.imag, lanes_, 0);
    if (is_halved_) {
      std::fill_n(data_.imag + size_ * lanes_, lanes_, 0);
      return untangle(/*is_spectrum=*/false);
    }
    for_each_element(0, size_ / 2, [&](int64_t line, int64_t i, int64_t place) {
      data_.real[(size_ - 1 - i) * lanes_ + line] = data_.real[place + lanes_];
      data_.imag[(size_ - 1 - i) * lanes_ + line] = -data_.imag[place + lanes_];
    });
  }

  /// From the spectrum of the even elements plus i times the odd ones to that of them all, or back.
  void untangle(bool is_spectrum) {
    const Planes<T> x = data_;
    const Planes<T> y = spare_;
    const T half = is_spectrum ? 0.5 : 1;
    for (int64_t k = 0; k < size_ + (is_spectrum ? 1 : 0); ++k) {
      const T c = plan_.half_turns()[k].real() * (is_spectrum ? half : -half);
      const T s = plan_.half_turns()[k].imag() * (is_spectrum ? half : -half);
      const int64_t own = (k == size_ ? 0 : k) * lanes_;
      const int64_t mirror = (is_spectrum && k == 0 ? 0 : size_ - k) * lanes_;
#pragma omp simd
      for (int64_t line = 0; line < lanes_; ++line) {
        const T odd_real = x.imag[own + line] + x.imag[mirror + line];
        const T odd_imag = x.real[mirror + line] - x.real[own + line];
        y.real[k * lanes_ + line] = half * (x.real[own + line] + x.real[mirror + line]) + (c * odd_real - s * odd_imag);
        y.imag[k * lanes_ + line] = half * (x.imag[own + line] - x.imag[mirror + line]) + (c * odd_imag + s * odd_real);
      }
    }
    std::swap(data_, spare_);
  }

  void write(int64_t count, int64_t step, int64_t gap, T real_scale, T imag_scale) const {
    const int64_t done = step == 2 && gap == 1 ? write_pairs(count, real_scale, imag_scale) : 0;
    for_each_element(done, count, [=, outs = outs_, data = data_](int64_t line, int64_t i, int64_t place) {
      outs[line][i * step] = real_scale * data.real[place];
      outs[line][i * step + gap] = imag_scale * data.imag[place];
    });
  }

  void write_real(T scale) const {
    for_each_element(0, size_, [&](int64_t line, int64_t i, int64_t place) {
      outs_[line][i * out_step_] = scale * data_.real[place];
    });
  }

  const Fourier& p_;
  const FourierPlan<T>& plan_;
  int64_t lanes_;
  bool is_halved_;
  int64_t size_;
  int64_t in_step_, out_step_;  // In real numbers.
  Tensor memory_;
  Planes<T> data_, spare_;
  std::array<const T*, kMostLines> ins_{};
  std::array<T*, kMostLines> outs_{};
  int64_t count_ = 0;
};

}  // namespace

TensorList kernel(const Fourier& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, results[0].dtype);
  if (out.numel() == 0) return out;
  const DenseTensor& in = dense(operands[0]);
  const Loop lines = lines_of({&dense(out), &in}, p.dim);
  with_float_type(real_dtype(out.dtype()), [&]<class T> {
    const auto plan = FourierPlan<T>::of(LineTransforms<T>::complex_size(p));
    // Long lines go one by one, so that they stay in the cache.
    constexpr int64_t kVector = 32 / sizeof(T);
    const int64_t lanes = plan->capacity() > 1 << 13 || 2 * lines.count() <= kVector ? 1
                          : plan->capacity() > 256                                   ? kVector
                                                                                     : 2 * kVector;
    parallel_for(ceil_div(lines.count(), lanes), 4 * lanes * plan->capacity(), [&](int64_t begin, int64_t end) {
      LineTransforms<T> transforms(p, *plan, lanes, in, dense(out));
      lines.for_each(begin * lanes, std::min(end * lanes, lines.count()), [&](const Loop::Steps& offsets) {
        transforms.add(in.bytes() + offsets[1], dense(out).bytes() + offsets[0]);
      });
      transforms.flush();
    });
  });
  return out;
}

}  // namespace lamina::internal::backend
