// A failure at each point of each workload in turn: of an allocation, or of a function that the user gave.
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/transforms/compiler/plan_cache.h>

#include <cstdlib>
#include <set>
#include <thread>

#include "allocation/heap.h"
#include "support/checks.h"
#include "support/workloads.h"

namespace lamina::test {
namespace {

using internal::Tensors;

struct UserFailure {};

enum class Fault : uint8_t { kOneAllocation, kAllLaterAllocations, kCallback };

/// Runs `workload` with a fault at its `point`. It gives nothing if that made it throw.
std::optional<Tensors> run_with_fault(const Workload& workload, Fault fault, int64_t point, bool& reached) {
  static int64_t callbacks_left = 0;
  std::optional<Tensors> results;
  try {
    if (fault == Fault::kCallback) {
      callbacks_left = point;
      const internal::ScopedValue throwing(on_callback, [] {
        if (callbacks_left-- == 0) throw UserFailure();
      });
      results = workload.run();
    } else {
      const FailingAllocations failing(point, fault == Fault::kOneAllocation ? 1 : INT64_MAX);
      results = workload.run();
    }
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), absl::StatusCode::kResourceExhausted) << error.what();
  } catch (const std::bad_alloc&) {
    EXPECT_NE(fault, Fault::kCallback);
  } catch (const UserFailure&) {
    EXPECT_EQ(fault, Fault::kCallback);
  }
  reached = fault == Fault::kCallback ? callbacks_left < 0 : FailingAllocations::happened();
  return results;
}

void expect_a_clean_thread() {
  using internal::Interpreter;
  EXPECT_TRUE(interpreter_stack().empty());
  EXPECT_TRUE(Interpreter::innermost() == nullptr && Interpreter::capturing() == nullptr);
  EXPECT_TRUE(internal::Call::current() == nullptr && internal::differentiated_operation == nullptr);
  EXPECT_FALSE(AnomalyMode::is_on() || BufferDebugMode::is_on() || Interpreter::zeros_are_strong());
  EXPECT_EQ(get_num_threads(), 2);
  EXPECT_TRUE(holds(vmap(grad(square))(tensor({1.0, 2})), {2}, {2, 4}));
}

/// Tries one workload with a fault at each point.
class FaultSweep {
 public:
  /// With `is_sampled`, the gaps between the points that it tries grow, so that a long workload takes a few hundred
  /// runs.
  FaultSweep(const Workload& workload, Fault fault, bool is_sampled = false)
      : workload_(workload), fault_(fault), is_sampled_(is_sampled) {}

  /// Gives the number of points.
  int64_t run() {
    SCOPED_TRACE(workload_.name);
    int64_t points = 0;
    // Once a plan is cached, its making is skipped and later points have other numbers.
    for (size_t plans = SIZE_MAX; plans != internal::plan_cache_stats().plans;) {
      plans = internal::plan_cache_stats().plans;
      for (int64_t point = 0; !testing::Test::HasFailure() && try_without_leaks(point); point = next(point)) ++points;
    }
    // Only now, so that nothing was cached beforehand.
    const Numbers expected = all_values(workload_.run());
    for (const Numbers& values : survivors_) EXPECT_EQ(values, expected);
    return points;
  }

 private:
  int64_t next(int64_t point) const { return point + 1 + (is_sampled_ ? point / 32 : 0); }

  static Numbers all_values(const Tensors& results) {
    Numbers values;
    for (const Tensor& result : results) std::ranges::copy(values_of(result), std::back_inserter(values));
    return values;
  }

  /// A cache or a static object grows a few times, but a leak does every time.
  bool try_without_leaks(int64_t point) {
    bool reached = false;
    for (int attempt = 0; attempt < 30; ++attempt) {
      const int64_t heap_before = live_heap_bytes();
      const size_t tensors_before = memory_stats().current_bytes;
      // A new thread has no spare objects, so each is allocated, and freed when the thread ends.
      std::jthread([&] { reached = try_point(point) || reached; }).join();
      empty_cache();
      if (live_heap_bytes() <= heap_before && memory_stats().current_bytes == tensors_before) return reached;
    }
    ADD_FAILURE() << "a fault at point " << point << " leaks";
    return false;
  }

  bool try_point(int64_t point) {
    bool reached = false;
    if (const std::optional<Tensors> results = run_with_fault(workload_, fault_, point, reached)) {
      survivors_.insert(all_values(*results));
    } else {
      EXPECT_TRUE(reached);
    }
    expect_a_clean_thread();
    EXPECT_FALSE(testing::Test::HasFailure()) << workload_.name << ", at point " << point;
    return reached;
  }

  const Workload& workload_;
  Fault fault_;
  bool is_sampled_;
  std::set<Numbers> survivors_;  // The results of the runs that did not throw.
};

class Failures : public testing::Test {
 protected:
  void SetUp() override {
    set_num_threads(2);
    // Building the registry takes some 20,000 allocations, too many to fail one by one.
    schema::operations();
  }

  static void fail_each_allocation(const std::vector<Workload>& workloads, bool is_sampled = false) {
    for (const Workload& workload : workloads) {
      // The first also sees the plans being made. The second finds any allocation during unwinding.
      EXPECT_GT(FaultSweep(workload, Fault::kOneAllocation, is_sampled).run(), 0);
      EXPECT_GT(FaultSweep(workload, Fault::kAllLaterAllocations, is_sampled).run(), 0);
    }
  }
};

TEST_F(Failures, OfAnyAllocationInATransformLeaveNothingBehind) { fail_each_allocation(small_workloads()); }

TEST_F(Failures, OfAnyAllocationInAParallelKernelLeaveNothingBehind) { fail_each_allocation(large_workloads()); }

TEST_F(Failures, OfAllocationsInALongWorkloadLeaveNothingBehind) {
  fail_each_allocation(long_workloads(), /*is_sampled=*/std::getenv("LAMINA_EVERY_ALLOCATION") == nullptr);
}

TEST_F(Failures, OfAnyCallbackLeaveNothingBehind) {
  int64_t points = 0;
  for (const Workload& workload : long_workloads()) points += FaultSweep(workload, Fault::kCallback).run();
  for (const Workload& workload : small_workloads()) points += FaultSweep(workload, Fault::kCallback).run();
  EXPECT_GT(points, 50);
}

/// Each `+=` that fails is tried again, which gives the right total only if it left its target and its levels intact.
Tensor total_with_retries(const Tensor& x) {
  Tensor total = sin(x);
  for (const Tensor& term : {x, sum(x), ones({2, 1, 1, 1, 1, 1, 1, 1}, kFloat64)}) {
    try {
      total += term;
    } catch (const std::bad_alloc&) {
      total += term;
    }
  }
  return sum(total);
}

TEST_F(Failures, OfCompoundAssignmentKeepItsTarget) {
  using Function = std::function<Tensor(const Tensor&)>;
  const Function f = total_with_retries;
  const Tensor x = reshape(arange(4, kFloat64), {2, 1, 1, 1, 1, 1, 1, 2});
  for (const Function& transformed :
       std::array<Function, 6>{f, vmap(f), grad(f), jacfwd(f), compile(f), grad(checkpoint(f))}) {
    EXPECT_GT(FaultSweep({"+=", [&] { return Tensors{transformed(x)}; }}, Fault::kOneAllocation).run(), 0);
  }
}

}  // namespace
}  // namespace lamina::test
