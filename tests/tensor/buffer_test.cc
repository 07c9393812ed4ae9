// Buffers: their memory, their views, and the operations that write them.
#include <thread>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

constexpr const char* kStale = "a Buffer that has been written since";

Buffer holding(const Tensor& x) {
  Buffer buffer(x.shape(), x.dtype());
  copy_into(buffer, x);
  return buffer;
}

Buffer even_columns(const Buffer& buffer) { return buffer.slice(1, Slice(0, {}, 2)); }
Buffer odd_columns(const Buffer& buffer) { return buffer.slice(1, Slice(1, {}, 2)); }

TEST(Buffer, ViewsAndWritesTheCallersMemory) {
  Numbers memory = {0, 1, 2, 3, 4, 5};
  EXPECT_TRUE(holds(Buffer(memory.data(), {2, 3}).view(), {2, 3}, memory));
  EXPECT_TRUE(holds(Buffer(&memory[2], {3, 2}, {-1, 3}).view(), {3, 2}, {2, 5, 1, 4, 0, 3}));
  EXPECT_TRUE(holds(Buffer(&memory[1], kFloat64, {2, 2}, {0, 1}).view(), {2, 2}, {1, 2, 1, 2}));
  EXPECT_TRUE(holds(Buffer(&memory[3], {}, {}).view(), {}, {3}));
  EXPECT_EQ(contiguous_data<double>(Buffer(memory.data(), {6}).view()).data(), memory.data());
  copy_into(Buffer(&memory[4], {3}, {-2}), tensor({7.0, 8, 9}));
  EXPECT_EQ(memory, (Numbers{9, 1, 8, 3, 7, 5}));
}

TEST(Buffer, RefusesImpossibleMemory) {
  double memory[4] = {};
  double* const null = nullptr;
  EXPECT_ERROR(Buffer(null, {2}), "Buffer: got a null pointer");
  EXPECT_ERROR(Buffer(reinterpret_cast<char*>(memory) + 4, kFloat64, {2}),
               "Buffer: a pointer to float64 must be aligned");
  EXPECT_ERROR(Buffer(memory, {2, 2}, {1}), "Buffer: got strides [1] for shape [2, 2]");
  EXPECT_ERROR(Buffer(memory, {-1}), "Buffer: shape [-1] has a negative size");
  EXPECT_ERROR(Buffer(memory, {3}, {INT64_MAX}), "too large");
  EXPECT_ERROR(Buffer(memory, {1}, {INT64_MIN}), "too large");
  EXPECT_ERROR(Buffer(memory, {2}, {-(int64_t{1} << 56)}), "outside the address space");
  EXPECT_ERROR(Buffer({1 << 30, 1 << 30}, kBool), "Buffer: shape");
  EXPECT_TRUE(holds(Buffer(null, {0, 3}).view(), {0, 3}, {}));
}

TEST(Buffer, RunsTheDeleterOnceAfterTheLastView) {
  float memory[2] = {1, 2};
  int calls = 0;
  const auto deleter = [&](float* data) { calls += data == memory ? 1 : 100; };
  Tensor last = Buffer(memory, {2}, {}, deleter).slice(0, Slice(1)).view()[0];
  EXPECT_EQ(calls, 0);
  last = Tensor();
  EXPECT_EQ(calls, 1);
  EXPECT_ERROR(Buffer(memory, {2}, {1, 1}, deleter), "strides");
  EXPECT_ERROR(Buffer(memory, {-2}, {}, deleter), "negative");
  EXPECT_EQ(calls, 3);
}

TEST(Buffer, PartsMatchThoseOfATensor) {
  const Tensor x = Sampler("parts").uniform({3, 4, 5});
  const Buffer buffer = holding(x);
  EXPECT_TRUE(matches(buffer.slice(-1, Slice(3, {}, -2)).view(), x[{kEllipsis, Slice(3, {}, -2)}]));
  EXPECT_TRUE(matches(buffer.slice(0, Slice(2, 1)).view(), x[Slice(2, 1)]));
  EXPECT_TRUE(matches(buffer.select(1, -1).view(), select(x, 1, 3)));
  EXPECT_TRUE(matches(buffer.transpose(0, 2).snapshot(), transpose(x, 0, 2)));
  EXPECT_TRUE(matches(buffer.permute({1, 2, 0}).view(), permute(x, {1, 2, 0})));
  EXPECT_EQ(buffer.permute({1, 2, 0}).strides(), (Shape{5, 1, 20}));
  EXPECT_ERROR(buffer.select(0, 3), "select: index 3 is out of range");
  EXPECT_ERROR(buffer.slice(3, Slice()), "slice: dim 3 is out of range");
  EXPECT_ERROR(buffer.permute({0, 1}), "permute: got dims");
}

TEST(BufferWrites, MatchTheOperationsOnTensors) {
  Sampler sampler("writes");
  for (const DType dtype : {kUInt8, kInt32, kInt64, kFloat32, kFloat64}) {
    const Tensor a = sampler.scatter(sampler.uniform({70, 40}, dtype, 5, 9));
    const Tensor b = sampler.uniform({40}, dtype, 1, 7);
    const Buffer out = odd_columns(Buffer({40, 140}, dtype)).transpose(0, 1);
    const auto check = [&](auto into, const Tensor& expected) {
      into(out, a, b);
      EXPECT_TRUE(matches(out.view(), expected)) << dtype;
    };
    check(add_into, a + b);
    check(sub_into, a - b);
    check(mul_into, a * b);
    check(maximum_into, maximum(a, b));
    check(minimum_into, minimum(a, b));
    if (is_floating_point(dtype)) check(div_into, a / b);
  }
}

TEST(BufferWrites, UpdateInPlace) {
  const Buffer buffer = holding(tensor({{1.0, 2}, {3, 4}}));
  buffer += tensor({10.0, 20});
  buffer *= 2;
  buffer.select(0, 0) -= buffer.select(0, 1).view();
  buffer /= 4;
  EXPECT_TRUE(holds(buffer.view(), {2, 2}, {-1, -1, 6.5, 12}));
}

TEST(BufferWrites, ThatAreRefusedChangeNothing) {
  const Buffer out = holding(tensor({1, 2}));
  const Tensor view = out.view();
  const Tensor x = tensor({3, 4});
  EXPECT_ERROR(copy_into(out, tensor({1, 2, 3})), "copy_into: shapes [3] and [2] do not broadcast");
  EXPECT_ERROR(add_into(out, x, tensor({{1, 2}})), "add_into: shape [1, 2] does not broadcast to the Buffer's");
  EXPECT_ERROR(add_into(out, x, x.to(kInt32)), "add_into: got a tensor of int32 for a Buffer of int64");
  EXPECT_ERROR(copy_into(out, x.to(kMeta)), "copy_into: got a tensor on meta for a Buffer on cpu");
  EXPECT_ERROR(copy_into(out, 0.5), "copy_into: cannot write a floating number to a Buffer of int64");
  EXPECT_ERROR(copy_into(out, Tensor()), "copy_into: got an undefined tensor");
  EXPECT_ERROR(div_into(out, x, x), "div_into: does not take a Buffer of int64");
  EXPECT_ERROR(add_into(out, view, x), "overlaps an operand");
  EXPECT_ERROR(add_into(out, x, view[1]), "overlaps an operand");
  EXPECT_ERROR(out += view, "operator+=: the written Buffer, of shape [2] and strides [1], overlaps an operand");
  EXPECT_ERROR(out.write_data<double>(), "write_data: asks for float64 elements, but they are int64");
  EXPECT_TRUE(holds(view, {2}, {1, 2}));
  EXPECT_ERROR(copy_into(Buffer({2}, kUInt8), 300), "copy_into: ");
  EXPECT_ERROR(sub_into(Buffer({2}, kBool), true, false), "sub_into: does not take a Buffer of bool");
}

TEST(BufferWrites, AcceptInterleavedAndOverlappingReads) {
  const Buffer buffer = holding(tensor({{1.0, 0, 2, 0}, {3, 0, 4, 0}}));
  const Tensor even = even_columns(buffer).view();
  mul_into(odd_columns(buffer), even, even);
  EXPECT_TRUE(holds(buffer.view(), {2, 4}, {1, 1, 2, 4, 3, 9, 4, 16}));
  EXPECT_TRUE(holds(even, {2, 2}, {1, 2, 3, 4}));
  copy_into(even_columns(buffer), buffer.view()[{Slice(), Slice(1, {}, 2)}]);
  EXPECT_TRUE(holds(buffer.view(), {2, 4}, {1, 1, 4, 4, 9, 9, 16, 16}));
}

TEST(BufferWrites, RefuseWrappedTensors) {
  const Buffer out({}, kFloat64);
  const auto f = [&](const Tensor& x) {
    add_into(out, 1, x);
    return x;
  };
  EXPECT_ERROR(vmap(f)(tensor({1.0, 2})), "add_into: got a tensor that vmap has wrapped");
  EXPECT_ERROR(grad(f)(tensor(1.0)), "add_into: got a tensor that grad has wrapped");
  EXPECT_ERROR(jvp(f, std::make_tuple(tensor(1.0)), std::make_tuple(tensor(1.0))), "jvp has wrapped");

  Tensor escaped;
  grad([&](const Tensor& x) { return escaped = x * 2; })(tensor(3.0));
  copy_into(out, escaped);
  EXPECT_TRUE(holds(out.view(), {}, {6}));
}

TEST(BufferWrites, OnlyCheckOnTheMetaDevice) {
  const Buffer out({1 << 20, 1 << 20}, kFloat32, kMeta);
  const Tensor row = zeros({1 << 20}).to(kMeta);
  add_into(out, row, 1);
  out.select(0, 5) += row;
  EXPECT_EQ(odd_columns(out).view().shape(), (Shape{1 << 20, 1 << 19}));
  EXPECT_EQ(out.snapshot().device(), kMeta);
  EXPECT_ERROR(copy_into(odd_columns(out), row), "do not broadcast");
  EXPECT_ERROR(copy_into(out, zeros({})), "got a tensor on cpu for a Buffer on meta");
  EXPECT_ERROR(out.read_data<float>(), "read_data: the meta device has no elements");
}

TEST(BufferView, GoesStaleOnEveryKindOfWrite) {
  const Buffer buffer = holding(tensor({1.0, 2}));
  const std::function<void()> writes[] = {[&] { copy_into(buffer.select(0, 1), 5); }, [&] { buffer += 1; },
                                          [&] { buffer.write_data<double>(); },
                                          [&] { buffer.read_write_data<double>(); }, [&] { buffer.mark_written(); }};
  for (const auto& write : writes) {
    const Tensor view = buffer.view();
    const Tensor derived = unsqueeze(view, 0);
    buffer.read_data<double>();
    EXPECT_EQ(view.numel(), std::ssize(values_of(view)));
    write();
    EXPECT_ERROR(sin(view), "sin: got a view of a Buffer");
    EXPECT_ERROR(values_of(derived), kStale);
    EXPECT_ERROR(to_string(view), kStale);
    EXPECT_ERROR(contiguous_data<double>(view), kStale);
    EXPECT_ERROR(copy_into(Buffer({2}, kFloat64), view), kStale);
  }
}

TEST(BufferView, IsNeverWrittenByArithmetic) {
  const Buffer buffer = holding(tensor({1.0, 2}));
  Tensor x = buffer.view();
  x += 1;
  const Tensor y = buffer.view() * 3;
  const Tensor before = buffer.snapshot();
  copy_into(buffer, 0);
  EXPECT_TRUE(holds(x, {2}, {2, 3}));
  EXPECT_TRUE(holds(y, {2}, {3, 6}));
  EXPECT_TRUE(holds(before, {2}, {1, 2}));
}

TEST(BufferView, GoesStaleInsideAPullback) {
  const Buffer buffer = holding(tensor({1.0, 2}));
  const auto square_of = [](const Tensor& x) { return x * x; };
  const auto [y, of_view] = vjp(square_of, buffer.view());
  const auto [z, of_snapshot] = vjp(square_of, buffer.snapshot());
  const Tensor cotangent = tensor({1.0, 10});
  EXPECT_TRUE(holds(std::get<0>(of_view(cotangent)), {2}, {2, 40}));
  buffer += 1;
  EXPECT_ERROR(of_view(cotangent), kStale);
  EXPECT_TRUE(holds(std::get<0>(of_snapshot(cotangent)), {2}, {2, 40}));
}

TEST(BufferView, OfSeparatePartsServeSeparateThreads) {
  const Buffer buffer = holding(zeros({50, 2}, kInt64));
  const auto count = [&](int column) {
    const Buffer part = buffer.select(1, column);
    for (int i = 0; i < 500; ++i) copy_into(part, part.view() + 1);
  };
  std::thread other(count, 0);
  count(1);
  other.join();
  EXPECT_TRUE(holds(buffer.view(), {50, 2}, Numbers(100, 500)));
}

TEST(BufferDebugMode, RefusesReadsOfUnwrittenElements) {
  const Buffer untracked({2}, kFloat32);
  const BufferDebugMode debug;
  const Buffer buffer({2, 4}, kFloat32);
  copy_into(even_columns(buffer), 1);
  copy_into(buffer.select(0, 0).slice(0, Slice({}, {}, -1)), 2);
  EXPECT_TRUE(holds(even_columns(buffer).view(), {2, 2}, {2, 2, 1, 1}));
  EXPECT_ERROR(buffer.view(), "view: reads element [1, 1] of a Buffer of shape [2, 4], which was never written");
  EXPECT_ERROR(buffer.snapshot(), "never written");
  EXPECT_ERROR(buffer += 1, "never written");
  EXPECT_ERROR(buffer.read_data<float>(), "never written");
  EXPECT_ERROR(buffer.read_write_data<float>(), "never written");

  std::fill_n(buffer.select(0, 1).write_data<float>(), 4, 3.0F);
  EXPECT_TRUE(holds(buffer.view(), {2, 4}, {2, 2, 2, 2, 3, 3, 3, 3}));
  EXPECT_NO_THROW(untracked.view());
  EXPECT_NO_THROW(Buffer({0, 2}, kFloat32).view());
}

TEST(ContiguousData, IsRowMajorAndCopiesOnlyIfItMust) {
  const Tensor x = tensor({{1.0, 2}, {3, 4}});
  EXPECT_EQ(contiguous_data<double>(x[1]).data(), contiguous_data<double>(x).data() + 2);
  const auto transposed = contiguous_data<double>(transpose(x, 0, 1));
  EXPECT_EQ(Numbers(transposed.begin(), transposed.end()), (Numbers{1, 3, 2, 4}));
  EXPECT_EQ(transposed.size(), 4U);
  EXPECT_ERROR(contiguous_data<float>(x), "contiguous_data: asks for float32 elements, but they are float64");
  EXPECT_ERROR(contiguous_data<double>(x.to(kMeta)), "meta device");
}

}  // namespace
}  // namespace lamina::test
