// The kernels against plain loops and libm, on random views, for each SIMD target and thread count.
#include <cmath>
#include <limits>

#include "tensor/on_each_machine.h"

namespace lamina::test {
namespace {

int64_t count_of(const Shape& shape) { return internal::numel_of(shape); }

/// For each element of `shape`, the row-major position of the element of `source` that broadcasts to it.
std::vector<int64_t> broadcast_positions(const Shape& source, const Shape& shape) {
  std::vector<int64_t> positions(count_of(shape));
  int64_t stride = 1;
  int64_t source_stride = 1;
  for (size_t back = 1; back <= source.size(); ++back) {
    const int64_t size = source[source.size() - back];
    int64_t i = 0;
    for (int64_t& position : positions) position += i++ / stride % size * source_stride;
    stride *= shape[shape.size() - back];
    source_stride *= size;
  }
  return positions;
}

Numbers broadcast_values(const Tensor& x, const Shape& shape) {
  const Numbers values = values_of(x);
  Numbers result;
  result.reserve(count_of(shape));
  for (const int64_t position : broadcast_positions(x.shape(), shape)) result.push_back(values[position]);
  return result;
}

class Kernels : public OnEachMachine {
 protected:
  /// Many small shapes with odd sizes, and one large enough for threads.
  std::vector<Shape> shapes() {
    constexpr int64_t kSizes[] = {1, 2, 3, 5, 8, 17, 33};
    const Shape large[] = {{40003}, {3, 13001}, {13001, 3}, {37, 31, 35}};
    std::vector<Shape> all(16);
    for (Shape& shape : all) {
      shape.resize(1 + sampler_.below(4));
      for (int64_t& size : shape) size = kSizes[sampler_.below(shape.size() > 2 ? 5 : 7)];
    }
    all.push_back(large[sampler_.below(4)]);
    return all;
  }

  DType any_float() { return sampler_.below(2) == 0 ? kFloat32 : kFloat64; }
  DType any_number() { return internal::kAllDTypes[1 + sampler_.below(5)]; }

  Shape with_some_ones(Shape shape) {
    for (int64_t& size : shape) size = sampler_.below(3) == 0 ? 1 : size;
    return shape;
  }

  /// Values in [0, `high`): row-major, scattered, or scattered and broadcast.
  Tensor view(const Shape& shape, DType dtype, double high = 10) {
    const int64_t kind = sampler_.below(3);
    const Tensor x = sampler_.uniform(kind == 2 ? with_some_ones(shape) : shape, dtype, 0, high);
    return kind == 0 ? x : expand(sampler_.scatter(x), shape);
  }
};

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::ValuesIn(machines()), testing::PrintToStringParamName());

TEST_P(Kernels, ViewsAndReshapesKeepRowMajorOrder) {
  for (const Shape& shape : shapes()) {
    const Tensor x = sampler_.uniform(shape, any_number(), 0, 50);
    const Tensor scattered = sampler_.scatter(x);
    const Numbers values = values_of(x);
    ASSERT_TRUE(holds(scattered, shape, values));
    for (const Shape& target : {Shape(x.numel()), Shape(shape[0], 1, x.numel() / shape[0]),
                                Shape(x.numel() / shape[0], shape[0]), internal::with_dim(shape, 1, 1)}) {
      ASSERT_TRUE(holds(reshape(scattered, target), target, values)) << shape << " to " << target;
    }
    const Tensor small = sampler_.uniform(with_some_ones(shape));
    ASSERT_TRUE(holds(expand(small, shape), shape, broadcast_values(small, shape)));
  }
}

TEST_P(Kernels, ElementwiseOperationsMatchALoop) {
  for (const Shape& shape : shapes()) {
    const Tensor a = view(shape, any_number());
    const Tensor b = view(with_some_ones({shape.begin() + sampler_.below(2), shape.end()}), any_float());
    const Numbers left = values_of(a);
    const Numbers right = broadcast_values(b, shape);
    const auto check = [&](const Tensor& actual, double (*f)(double, double)) {
      Numbers expected = left;
      for (size_t i = 0; i < left.size(); ++i) expected[i] = f(left[i], right[i]);
      EXPECT_EQ(actual.shape(), shape);
      return near(values_of(actual), expected, 1e-5);
    };
    SCOPED_TRACE(to_string(shape) + " with " + to_string(b.shape()));
    ASSERT_TRUE(check(b - a, [](double x, double y) { return y - x; }));
    ASSERT_TRUE(check((a + a) * a / (b + 1), [](double x, double y) { return 2 * x * x / (y + 1); }));
    ASSERT_TRUE(check(where(a < b, a, sin(b)), [](double x, double y) { return x < y ? x : std::sin(y); }));
    ASSERT_TRUE(check(maximum(sqrt(a), b), [](double x, double y) { return std::max(std::sqrt(x), y); }));
  }
}

TEST_P(Kernels, ReductionsMatchALoop) {
  for (const Shape& shape : shapes()) {
    const Tensor x = view(shape, any_number());
    const Numbers values = values_of(x);
    for (int repeat = 0; repeat < 2; ++repeat) {
      Dims dims;
      Shape kept = shape;
      for (int dim = 0; dim < x.dim(); ++dim) {
        if (sampler_.below(2) == 0) continue;
        dims.push_back(dim);
        kept[dim] = 1;
      }
      Numbers totals(count_of(kept), 0);
      Numbers largest(count_of(kept), -INFINITY);
      Numbers smallest(count_of(kept), INFINITY);
      const double* value = values.data();
      for (const int64_t position : broadcast_positions(kept, shape)) {
        totals[position] += *value;
        largest[position] = std::max(largest[position], *value);
        smallest[position] = std::min(smallest[position], *value++);
      }
      SCOPED_TRACE(to_string(shape) + " to " + to_string(kept) + " in " + to_string(x.dtype()));
      ASSERT_TRUE(holds(sum(x, dims, true), kept, totals));
      ASSERT_TRUE(holds(amax(x, dims, true), kept, largest));
      ASSERT_TRUE(holds(amin(x, dims, true), kept, smallest));
    }
  }
}

TEST_P(Kernels, LongFloat32SumsStayAccurate) {
  const Tensor x = full({1 << 20, 2}, 0.1);
  EXPECT_TRUE(holds(sum(x), {}, {0.1F * double{1 << 21}}));
  EXPECT_TRUE(holds(sum(x, 0), {2}, Numbers(2, 0.1F * double{1 << 20})));
}

TEST_P(Kernels, OperationsAlongADimMatchALoop) {
  for (const Shape& shape : shapes()) {
    const int dim = static_cast<int>(sampler_.below(std::ssize(shape)));
    const int64_t size = shape[dim];
    const int64_t inner = count_of({shape.begin() + dim + 1, shape.end()});
    const Tensor x = view(shape, any_float());
    const Tensor index = view(shape, kInt64, static_cast<double>(size));
    const Numbers values = values_of(x);
    const Numbers indices = values_of(index);
    Numbers gathered = values, soft = values, log_soft = values;
    Numbers scattered(values.size()), joined(2 * values.size()), best(values.size() / size);
    for (int64_t line = 0; line < std::ssize(best); ++line) {
      const int64_t outer = line / inner * size * inner;
      const auto at = [&](auto i) { return outer + static_cast<int64_t>(i) * inner + line % inner; };
      double total = 0;
      for (int64_t i = 0; i < size; ++i) total += std::exp(values[at(i)]);
      for (int64_t i = 0; i < size; ++i) {
        gathered[at(i)] = values[at(indices[at(i)])];
        scattered[at(indices[at(i)])] += 1;
        soft[at(i)] = std::exp(values[at(i)]) / total;
        log_soft[at(i)] = std::log(soft[at(i)]);
        joined[outer + at(i)] = values[at(i)];
        joined[outer + at(size + i)] = indices[at(i)];
        if (values[at(i)] > values[at(best[line])]) best[line] = static_cast<double>(i);
      }
    }
    SCOPED_TRACE(to_string(shape) + " along " + std::to_string(dim));
    ASSERT_TRUE(holds(gather(x, dim, index), shape, gathered));
    ASSERT_TRUE(holds(grad([&](const Tensor& y) { return sum(gather(y, dim, index)); })(x), shape, scattered));
    ASSERT_TRUE(holds(softmax(x, dim), shape, soft));
    ASSERT_TRUE(holds(log_softmax(x, dim), shape, log_soft));
    ASSERT_TRUE(holds(cat({x, index}, dim), internal::with_size(shape, dim, 2 * size), joined));
    ASSERT_TRUE(holds(argmax(x, dim), internal::without_dim(shape, dim), best));
  }
}

TEST_P(Kernels, AnIndexOutOfRangeOnAWorkerThreadIsAnError) {
  EXPECT_ERROR(gather(zeros({100000}), 0, arange(1, 100001, kInt64)), "gather: ");
}

Numbers plain_matmul(const Tensor& a, const Tensor& b) {
  const int64_t m = a.size(1), k = a.size(2), n = b.size(2);
  const Numbers left = values_of(a);
  const Numbers right = values_of(b);
  Numbers product(a.size(0) * m * n);
  for (int64_t row = 0; row < a.size(0) * m; ++row) {
    double* out = &product[row * n];
    for (int64_t step = 0; step < k; ++step) {
      const double factor = left[row * k + step];
      const double* from = &right[(row / m * k + step) * n];
      for (int64_t column = 0; column < n; ++column) out[column] += factor * from[column];
    }
  }
  return product;
}

TEST_P(Kernels, MatmulMatchesALoopOnEveryPath) {
  struct Sizes {
    int64_t batch, m, k, n;
  };
  const Sizes cases[] = {
      {1, 1, 1, 1},     {9, 3, 3, 3},     {2, 7, 5, 9},
      {1, 13, 17, 35},  {1, 5, 401, 19},  {1, 391, 3, 70},   // Tiles.
      {1, 1, 4099, 1},  {3, 2, 67, 9},    {1, 300, 130, 1},  // Dots.
      {3, 5, 1, 19},    {1, 259, 1, 261},                    // Outer.
      {301, 3, 4, 5},   {50, 1, 3, 1},    {1500, 6, 1, 6},   // Across the batch.
      {1, 97, 101, 99},                                      // BLAS.
  };
  const auto operand = [&](int64_t layout, const Shape& shape, DType dtype) {
    if (layout == 0) return whole_numbers(shape, dtype);
    if (layout == 1) return transpose(whole_numbers({shape[0], shape[2], shape[1]}, dtype), 1, 2);
    if (layout == 2) return sampler_.scatter(whole_numbers(shape, dtype));
    return expand(whole_numbers(internal::with_size(shape, static_cast<int>(sampler_.below(3)), 1), dtype), shape);
  };
  for (const auto [batch, m, k, n] : cases) {
    for (const auto& [left, right] : {std::pair(0, 0), {0, 1}, {1, 0}, {1, 1}, {2, 2}, {3, 0}, {1, 3}, {3, 3}}) {
      const DType dtype = sampler_.below(5) == 0 ? kInt64 : any_float();
      const Tensor a = operand(left, {batch, m, k}, dtype);
      const Tensor b = operand(right, {batch, k, n}, dtype);
      ASSERT_TRUE(holds(matmul(a, b), {batch, m, n}, plain_matmul(a, b)))
          << a.shape() << " by " << b.shape() << " in " << dtype << ", layouts " << left << " and " << right;
    }
  }
}

TEST_P(Kernels, OuterProductsBeyondTheCachesAreWholeAtAnyAlignment) {
  const Tensor a = whole_numbers({4099}, kFloat64);
  const Tensor b = whole_numbers({1031}, kFloat64);
  EXPECT_TRUE(outer(a, b) == unsqueeze(a, 1) * b);
}

struct MathFunction {
  const char* name;
  Tensor (*actual)(const Tensor&);
  double (*expected)(double);
};

#define LIBM(name) \
  MathFunction { #name, name, std::name }
const MathFunction kMathFunctions[] = {
    LIBM(abs),
    LIBM(floor),
    LIBM(ceil),
    LIBM(trunc),
    LIBM(sqrt),
    LIBM(cbrt),
    LIBM(exp),
    LIBM(exp2),
    LIBM(expm1),
    LIBM(log),
    LIBM(log2),
    LIBM(log10),
    LIBM(log1p),
    LIBM(sin),
    LIBM(cos),
    LIBM(tan),
    LIBM(asin),
    LIBM(acos),
    LIBM(atan),
    LIBM(sinh),
    LIBM(cosh),
    LIBM(tanh),
    LIBM(asinh),
    LIBM(acosh),
    LIBM(atanh),
    LIBM(erf),
    LIBM(erfc),
    {"round", round, std::nearbyint},
    {"neg", neg, [](double x) { return -x; }},
    {"square", square, [](double x) { return x * x; }},
    {"reciprocal", reciprocal, [](double x) { return 1 / x; }},
    {"rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); }},
    {"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
    {"relu", relu, [](double x) { return x < 0 ? 0 : x; }},
};
#undef LIBM

/// Within 8 units in the last place. Below the smallest normal number, a result may be flushed to 0.
template <class T>
void check_against_libm(const Tensor& x) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> inputs = x.to_vector<T>();
  for (const auto& [name, actual, expected] : kMathFunctions) {
    const std::vector<T> results = actual(x).template to_vector<T>();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto right = static_cast<T>(expected(inputs[i]));
      if (results[i] == right || (std::isnan(results[i]) && std::isnan(right))) continue;
      EXPECT_TRUE(std::isfinite(right) &&
                  std::abs(results[i] - right) <= 8 * Limits::epsilon() * std::abs(right) + Limits::min())
          << name << "(" << inputs[i] << ") in " << x.dtype() << " is " << results[i] << " instead of " << right;
    }
  }
}

TEST_P(Kernels, MathMatchesLibmEverywhere) {
  const Tensor special =
      tensor({0,     1e-310, 1e-40, 1e-20, 1e-7,  0.5, 1,     1.5, 2.5,  M_PI, 20,   87,    88.5,    89.2,     100,
              104.5, 200,    705,   709.5, 710.2, 746, 39001, 1e6, 1e10, 1e20, 3e38, 1e200, 1.7e308, INFINITY, NAN});
  const Tensor x = cat({special, sampler_.uniform({101}, kFloat64, -1, 1), -special, sampler_.uniform({102}) * 20});
  check_against_libm<double>(x);
  check_against_libm<float>(x.to(kFloat32));
}

TEST_P(Kernels, NanSurvivesFromEveryLane) {
  constexpr int kSize = 37;
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor one = ones({kSize}, dtype);
    for (int position = 0; position < kSize; ++position) {
      Numbers values(kSize, 1);
      values[position] = NAN;
      const Tensor x = tensor(values).to(dtype);
      for (const Tensor& y : {maximum(x, one), maximum(one, x), minimum(x, 1), minimum(1, x), relu(x)}) {
        ASSERT_TRUE(holds(y, {kSize}, values));
      }
      ASSERT_TRUE(holds(stack({amax(x), amin(x), sum(x), dot(x, 0 * one), softmax(x, 0)[0]}), {5}, Numbers(5, NAN)));
      ASSERT_TRUE(holds(amax(stack({one, x}), 0), {kSize}, values));
      ASSERT_TRUE(holds(stack({sum(ne(x, x)), sum(eq(x, x)), sum(x <= 1)}), {3}, {1, kSize - 1, kSize - 1}));
    }
  }
}

TEST_P(Kernels, SoftmaxDoesNotOverflow) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor x = tensor({1e4, -INFINITY, 1e4, -1e4}, dtype);
    EXPECT_TRUE(holds(softmax(x, 0), {4}, {0.5, 0, 0.5, 0}));
    EXPECT_TRUE(holds(log_softmax(x, 0), {4}, {-M_LN2, -INFINITY, -M_LN2, -2e4 - M_LN2}));
  }
}

TEST_P(Kernels, RandomBitsDoNotDependOnThreads) {
  const Numbers values = values_of(randn(random_key(1), {5001}));
  set_num_threads(3);
  EXPECT_EQ(values_of(randn(random_key(1), {5001})), values);
}

}  // namespace
}  // namespace lamina::test
