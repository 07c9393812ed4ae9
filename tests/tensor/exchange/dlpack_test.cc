#include <dlpack/dlpack.h>

#include <array>
#include <cstring>
#include <memory>
#include <numeric>

#include "support/checks.h"

namespace lamina::test {
namespace {

using Sizes = std::vector<int64_t>;

/// Another library's tensor, over the doubles 0 to 11. No sizes or no strides make a null pointer.
struct Producer {
  explicit Producer(Sizes sizes, Sizes steps = {}) : shape(std::move(sizes)), strides(std::move(steps)) {
    std::iota(memory.begin(), memory.end(), 0);
    tensor.data = memory.data();
    tensor.device = {kDLCPU, 0};
    tensor.ndim = static_cast<int>(shape.size());
    tensor.dtype = {kDLFloat, 64, 1};
    tensor.shape = shape.empty() ? nullptr : shape.data();
    tensor.strides = strides.empty() ? nullptr : strides.data();
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensor* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
  }

  /// Moves the numbers 0 to 10 three bytes up.
  void misalign() {
    tensor.data = std::memmove(reinterpret_cast<char*>(memory.data()) + 3, memory.data(), 11 * sizeof(double));
  }

  std::array<double, 12> memory{};
  Sizes shape, strides;
  DLManagedTensor managed{};
  DLTensor& tensor = managed.dl_tensor;
  int deletions = 0;
};

/// What another library does with an export: holds it, and then calls its deleter.
std::shared_ptr<DLTensor> consume(DLManagedTensor* managed) {
  return {&managed->dl_tensor, [managed](DLTensor* /*tensor*/) { managed->deleter(managed); }};
}

Sizes strides_of(const DLTensor& x) { return {x.strides, x.strides + x.ndim}; }

/// The first `count` doubles in memory.
Numbers memory_of(const DLTensor& x, int count) {
  const auto* first = static_cast<const double*>(x.data);
  return {first, first + count};
}

void expect_refusal(void (*spoil)(DLTensor&), const std::string& cause) {
  Producer producer({2, 3}, {3, 1});
  spoil(producer.tensor);
  EXPECT_ERROR(from_dlpack(&producer.managed), "from_dlpack: " + cause);
  EXPECT_EQ(producer.deletions, 1) << cause;
  EXPECT_ERROR(buffer_from_dlpack(&producer.managed), "buffer_from_dlpack: " + cause);
  EXPECT_EQ(producer.deletions, 2) << cause;
}

TEST(FromDlpack, SharesMemoryUntilTheLastViewIsGone) {
  Producer producer({2, 3});
  Tensor x = from_dlpack(&producer.managed);
  EXPECT_TRUE(holds(x, {2, 3}, {0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(contiguous_data<double>(x).data(), producer.memory.data());
  x = x[1];
  EXPECT_EQ(producer.deletions, 0);
  x = {};
  EXPECT_EQ(producer.deletions, 1);
}

TEST(FromDlpack, NeverWritesTheProducersMemory) {
  Producer producer({12});
  Tensor x = from_dlpack(&producer.managed);
  x += 1;
  EXPECT_EQ(exp(from_dlpack(&producer.managed)).numel(), 12);
  EXPECT_EQ(producer.memory[5], 5);
}

TEST(FromDlpack, FollowsOffsetsAndStridesWhetherAlignedOrNot) {
  struct Layout {
    Sizes shape, strides;
    int first;
    Numbers values;
  };
  for (const Layout& layout : std::vector<Layout>{{{}, {}, 7, {7}},
                                                  {{2, 2}, {}, 1, {1, 2, 3, 4}},
                                                  {{2, 3}, {1, 2}, 0, {0, 2, 4, 1, 3, 5}},
                                                  {{2, 2}, {-4, 1}, 9, {9, 10, 5, 6}},
                                                  {{2, 2}, {0, -3}, 3, {3, 0, 3, 0}},
                                                  {{2, 0}, {-1, 5}, 0, {}}}) {
    for (const bool aligned : {true, false}) {
      Producer producer(layout.shape, layout.strides);
      if (!aligned) producer.misalign();
      producer.tensor.byte_offset = layout.first * sizeof(double);
      const Tensor x = from_dlpack(&producer.managed);
      EXPECT_TRUE(holds(x, layout.shape, layout.values));
      EXPECT_EQ(producer.deletions, aligned ? 0 : 1);
    }
  }
}

TEST(FromDlpack, TakesNullDataWithoutElementsAndANullDeleter) {
  Producer producer({0, 3});
  producer.tensor.data = nullptr;
  producer.managed.deleter = nullptr;
  EXPECT_TRUE(holds(sum(from_dlpack(&producer.managed), 0), {3}, {0, 0, 0}));
}

TEST(FromDlpack, WorksUnderTransforms) {
  Producer producer({2, 2});
  const auto cube = [](const Tensor& row) { return sum(row * row * row); };
  EXPECT_TRUE(holds(compile(vmap(grad(cube)))(from_dlpack(&producer.managed)), {2, 2}, {0, 3, 12, 27}));
  EXPECT_EQ(producer.deletions, 1);
}

TEST(FromDlpack, RefusesOtherDevices) {
  expect_refusal([](DLTensor& x) { x.device = {kDLCUDA, 1}; }, "got a tensor on CUDA device 1, but takes only CPU");
  expect_refusal([](DLTensor& x) { x.device = {kDLExtDev, 0}; }, "got a tensor on type 12 device 0");
}

TEST(FromDlpack, RefusesOtherDtypes) {
  expect_refusal([](DLTensor& x) { x.dtype = {kDLInt, 16, 1}; }, "got dtype int16, which lamina lacks");
  expect_refusal([](DLTensor& x) { x.dtype = {kDLInt, 8, 1}; }, "got dtype int8");
  expect_refusal([](DLTensor& x) { x.dtype = {kDLComplex, 32, 1}; }, "got dtype complex32");
  expect_refusal([](DLTensor& x) { x.dtype = {10, 8, 1}; }, "got dtype code 10 with 8 bits");
  expect_refusal([](DLTensor& x) { x.dtype.lanes = 4; }, "got elements of 4 lanes");
}

TEST(FromDlpack, RefusesImpossibleLayouts) {
  EXPECT_ERROR(from_dlpack(static_cast<DLManagedTensor*>(nullptr)), "from_dlpack: got a null DLManagedTensor");
  expect_refusal([](DLTensor& x) { x.ndim = -1; }, "got -1 dims");
  expect_refusal([](DLTensor& x) { x.ndim = 33; }, "got 33 dims");
  expect_refusal([](DLTensor& x) { x.shape = nullptr; }, "got a null shape");
  expect_refusal([](DLTensor& x) { x.shape[0] = -2; }, "shape [-2, 3]");
  expect_refusal([](DLTensor& x) { x.strides[0] = INT64_MIN; }, "shape [2, 3] with strides");
  expect_refusal([](DLTensor& x) { x.data = nullptr, x.byte_offset = 8; }, "got a null pointer");
  expect_refusal([](DLTensor& x) { x.byte_offset = UINT64_MAX; }, "a byte_offset of");
}

TEST(BufferFromDlpack, WritesTheProducersMemoryAndMakesItsViewsStale) {
  Producer producer({2}, {3});
  {
    const Tensor before = from_dlpack(&producer.managed);
    buffer_from_dlpack(&producer.managed) += 10;
    EXPECT_ERROR(sum(before), "has been written since");
  }
  EXPECT_TRUE(near(memory_of(producer.tensor, 4), {10, 1, 2, 13}, 0));
  EXPECT_EQ(producer.deletions, 2);
}

TEST(BufferFromDlpack, RefusesUnalignedData) {
  Producer producer({2});
  producer.misalign();
  EXPECT_ERROR(buffer_from_dlpack(&producer.managed), "buffer_from_dlpack: a pointer to float64 must be aligned");
  EXPECT_EQ(producer.deletions, 1);
}

TEST(ToDlpack, DescribesAViewWithoutACopy) {
  const Tensor x = reshape(arange(6, kFloat64), {2, 3});
  const auto held = consume(to_dlpack(transpose(x, 0, 1)));
  EXPECT_EQ(held->data, contiguous_data<double>(x).data());
  EXPECT_EQ(held->byte_offset, 0U);
  EXPECT_EQ(held->device.device_type, kDLCPU);
  EXPECT_EQ(Sizes(held->shape, held->shape + held->ndim), Sizes({3, 2}));
  EXPECT_EQ(strides_of(*held), Sizes({1, 3}));
  EXPECT_EQ(consume(to_dlpack(zeros({0, 2})))->data, nullptr);
}

TEST(ToDlpack, PacksGapsAndRepeats) {
  const Tensor x = reshape(arange(6, kFloat64), {2, 3});
  EXPECT_EQ(memory_of(*consume(to_dlpack(x[{Slice(), Slice(1, 3)}])), 4), Numbers({1, 2, 4, 5}));
  EXPECT_EQ(strides_of(*consume(to_dlpack(expand(x[0], {4, 3})))), Sizes({3, 1}));
}

TEST(VersionedDlpack, SaysWhoMayWrite) {
  EXPECT_TRUE(holds(from_dlpack(to_dlpack_versioned(ones({2}))), {2}, {1, 1}));
  EXPECT_ERROR(buffer_from_dlpack(to_dlpack_versioned(ones({2}))), "read-only");
  const Buffer buffer({2}, kFloat32);
  copy_into(buffer_from_dlpack(to_dlpack_versioned(buffer)), 3);
  EXPECT_TRUE(holds(buffer.view(), {2}, {3, 3}));

  DLManagedTensorVersioned* future = to_dlpack_versioned(ones({2}));
  *reinterpret_cast<uint32_t*>(future) = 2;
  EXPECT_ERROR(from_dlpack(future), "DLPack 2.0, but reads version 1");
}

TEST(ToDlpack, GivesNegativeStridesOnlyForABuffer) {
  const auto held = consume(to_dlpack(flip(arange(3, kFloat64), 0)));
  EXPECT_EQ(strides_of(*held), Sizes({1}));
  EXPECT_EQ(memory_of(*held, 3), Numbers({2, 1, 0}));
  EXPECT_EQ(strides_of(*consume(to_dlpack(flip(ones({1, 2}), 0)))), Sizes({2, 1}));
  EXPECT_EQ(strides_of(*consume(to_dlpack(Buffer({3}, kInt32).slice(0, Slice({}, {}, -1))))), Sizes({-1}));
}

TEST(ToDlpack, RoundTripsEveryDtype) {
  const std::vector<std::tuple<DType, int, int>> codes = {{kBool, 6, 8},   {kUInt8, 1, 8},    {kInt32, 0, 32},
                                                          {kInt64, 0, 64}, {kFloat32, 2, 32}, {kFloat64, 2, 64}};
  for (const auto& [dtype, code, bits] : codes) {
    const Tensor x = tensor({{1, 0}, {0, 3}}).to(dtype);
    DLManagedTensor* managed = to_dlpack(x);
    EXPECT_EQ(managed->dl_tensor.dtype.code, code);
    EXPECT_EQ(managed->dl_tensor.dtype.bits, bits);
    EXPECT_TRUE(matches(from_dlpack(managed), x));
  }
  EXPECT_TRUE(holds(from_dlpack(to_dlpack(tensor(2.5))), {}, {2.5}));
}

TEST(ToDlpack, KeepsKernelsAwayAndFreesTheMemoryWithTheConsumer) {
  const size_t bytes_before = memory_stats().current_bytes;
  {
    Tensor x = ones({1000}, kFloat64);
    Tensor y = compile([](const Tensor& v) { return v * v; })(x);
    const auto held_x = consume(to_dlpack(x));
    const auto held_y = consume(to_dlpack(y));
    x += 1;
    y = -std::move(y);
    EXPECT_EQ(memory_of(*held_x, 1000), Numbers(1000, 1));
    EXPECT_EQ(memory_of(*held_y, 1000), Numbers(1000, 1));
  }
  EXPECT_EQ(memory_stats().current_bytes, bytes_before);
}

TEST(ToDlpack, LetsTheConsumerWriteABuffer) {
  const Buffer buffer({2}, kFloat64);
  copy_into(buffer, 1);
  const Tensor before = buffer.view();
  static_cast<double*>(consume(to_dlpack(buffer))->data)[1] = 5;
  EXPECT_TRUE(holds(buffer.view(), {2}, {1, 5}));
  EXPECT_ERROR(to_dlpack(before), "to_dlpack: got a view of a Buffer that has been written");
}

TEST(ToDlpack, RefusesWhatHasNoMemoryOfItsOwn) {
  const auto round_trip = [](const Tensor& x) { return sum(from_dlpack(to_dlpack(x))); };
  EXPECT_ERROR(vmap(round_trip)(ones({2})), "to_dlpack: got a tensor that vmap has wrapped");
  EXPECT_ERROR(grad(round_trip)(ones({2})), "to_dlpack: got a tensor that grad has wrapped");
  EXPECT_ERROR(compile(round_trip)(ones({2})), "to_dlpack: ");
  EXPECT_ERROR(to_dlpack(Tensor()), "to_dlpack: ");
  EXPECT_ERROR(to_dlpack(ones({2}).to(kMeta)), "to_dlpack: the meta device");
  EXPECT_ERROR(to_dlpack(Buffer({2}, kFloat32, kMeta)), "to_dlpack: the meta device");
  float number = 0;
  EXPECT_ERROR(to_dlpack(Buffer(&number, {2}, {0})), "overlaps itself");
}

}  // namespace
}  // namespace lamina::test
