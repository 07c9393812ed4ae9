// Many threads at once. Results repeat bit for bit, so each must equal what one thread computes.
#include <algorithm>
#include <barrier>
#include <latch>
#include <thread>

#include "support/checks.h"
#include "support/workloads.h"

namespace lamina::test {
namespace {

constexpr int kThreadCount = 64;

/// Calls `body` with each thread's number. They all start together.
void on_every_thread(absl::FunctionRef<void(int)> body, int count = kThreadCount) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      body(number);
    });
  }
}

/// Each thread runs `count` of the workloads, from a start of its own. Nothing runs beforehand, so they also race to
/// make the plans.
void expect_results_of_one_thread(const std::vector<Workload>& workloads, size_t count) {
  std::vector<std::vector<std::vector<Tensor>>> results(kThreadCount);
  on_every_thread([&](int number) {
    for (size_t i = 0; i < count; ++i) results[number].push_back(workloads[(number + i) % workloads.size()].run());
    EXPECT_TRUE(interpreter_stack().empty());
  });
  std::vector<std::vector<Tensor>> expected;
  expected.reserve(workloads.size());
  for (const Workload& workload : workloads) expected.push_back(workload.run());
  for (int number = 0; number < kThreadCount; ++number) {
    for (size_t i = 0; i < count; ++i) {
      const size_t which = (number + i) % workloads.size();
      EXPECT_TRUE(results[number][i] == expected[which]) << workloads[which].name << " on thread " << number;
    }
  }
}

/// Gives kernels two threads each on any machine.
class Threads : public testing::Test {
 protected:
  void SetUp() override { set_num_threads(2); }
  void TearDown() override { set_num_threads(threads_before_); }

 private:
  int threads_before_ = get_num_threads();
};

TEST_F(Threads, RunDifferentTransformsAtOnce) {
  const std::vector<Workload> workloads = small_workloads();
  expect_results_of_one_thread(workloads, 2 * workloads.size());
}

TEST_F(Threads, SolveTrainAndAttributeAtOnce) { expect_results_of_one_thread(long_workloads(), 2); }

TEST_F(Threads, RaceToBuildOneSparseJacobian) {
  const Tensor x = linspace(0, 1, 40, kFloat64);
  const Callback f = [](const Tensor& u) { return diff(u, 2) * exp(u[Slice(2)]); };
  const auto shared = sparse_jacobian(f, x);
  on_every_thread(
      [&](int number) { EXPECT_TRUE(matches(shared(x + number / 64.0).to_dense(), jacfwd(f)(x + number / 64.0))); });
}

TEST_F(Threads, ShareTensorsThatAreLargeEnoughForParallelKernels) {
  expect_results_of_one_thread(large_workloads(), 2);
}

// Each product outlasts a time slice, so that all would be inside OpenBLAS at once even on one core.
TEST(OpenBlas, GetsNoMoreCallersThanItHasBuffersFor) {
  constexpr int64_t kSize = 400;
  const Tensor a = ones({kSize, kSize}, kFloat64);
  testing::internal::CaptureStderr();
  on_every_thread([&](int /*number*/) { EXPECT_EQ(amin(matmul(a, a)).item<int64_t>(), kSize); }, 300);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Threads, SeeOnlyTheirOwnLevelsModesAndErrors) {
  std::barrier all_inside(kThreadCount);
  on_every_thread([&](int number) {
    std::optional<AnomalyMode> mode;
    if (number % 2 == 0) mode.emplace();
    const int depth = 1 + number % 5;
    std::function<Tensor(const Tensor&)> f = [&](const Tensor& x) {
      all_inside.arrive_and_wait();
      EXPECT_EQ(current_level(), depth);
      EXPECT_EQ(try_call(log, -x).ok(), !mode.has_value());
      all_inside.arrive_and_wait();
      return reshape(x, number + 2);
    };
    for (int i = 0; i < depth; ++i) f = grad(f);
    EXPECT_ERROR(f(tensor(1.0)), "[" + std::to_string(number + 2) + "]");
    EXPECT_EQ(current_level(), std::nullopt);
  });
}

TEST_F(Threads, TakeTurnsAtTheGenerator) {
  const auto draw = [] { return rand({}, kFloat64).item<double>(); };
  Numbers in_turn(kThreadCount);
  manual_seed(7);
  std::ranges::generate(in_turn, draw);
  Numbers at_once(kThreadCount);
  manual_seed(7);
  on_every_thread([&](int number) { at_once[number] = draw(); });
  EXPECT_TRUE(std::ranges::is_permutation(at_once, in_turn));
}

TEST_F(Threads, WriteTheirOwnRowsOfOneBuffer) {
  const Buffer shared({kThreadCount, 3}, kFloat64);
  on_every_thread([&](int number) {
    const Buffer row = shared.select(0, number);
    copy_into(row, number);
    for (int step = 0; step < 10; ++step) {
      const Tensor view = row.view();
      EXPECT_TRUE(holds(view, {3}, Numbers(3, number + step)));
      row += 1;
      EXPECT_ERROR(sum(view), "has been written");
    }
  });
  EXPECT_TRUE(matches(shared.view(), expand(unsqueeze(arange(kThreadCount, kFloat64) + 10, 1), shared.shape())));
}

TEST_F(Threads, FreeWhatOthersMadeWhileTheCacheIsEmptied) {
  const size_t before = memory_stats().current_bytes;
  // Each size has its own kind of storage.
  const std::array<int64_t, 3> sizes = {2, 100, 5000};
  std::vector<std::vector<Tensor>> made(kThreadCount);
  on_every_thread([&](int number) {
    // These are left with the wrappers of a level, and a thread, that have ended.
    const auto keep = [&](const Tensor& x) { return sum(made[number].emplace_back(x * number)); };
    for (const int64_t size : sizes) grad(keep)(ones({size}));
    thread_local const Tensor freed_as_the_thread_ends = zeros({sizes[number % 3]});
  });
  std::vector<std::vector<Tensor>> copies = made;
  on_every_thread([&](int number) {
    // Two threads race to be the last owner of each, which reuses its memory.
    const int neighbour = (number + 1) % kThreadCount;
    for (size_t i = 0; i < sizes.size(); ++i) {
      EXPECT_TRUE(matches(std::move(made[number][i]) + 1, full({sizes[i]}, number + 1)));
      EXPECT_TRUE(matches(std::move(copies[neighbour][i]) - 1, full({sizes[i]}, neighbour - 1)));
      if (memory_stats().cached_bytes > 0) empty_cache();
    }
  });
  EXPECT_EQ(memory_stats().current_bytes, before);
}

}  // namespace
}  // namespace lamina::test
