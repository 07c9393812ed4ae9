// lamina's threads inside a program that forks, is confined to some cores, or has floating-point modes of its own.
#include <lamina/tensor/core/system_limits.h>
#include <sched.h>
#include <sys/wait.h>

#include <atomic>
#include <cfenv>
#include <filesystem>
#include <thread>

#include "host/own_process.h"
#include "support/scratch.h"
#include "support/workloads.h"

#if defined(__x86_64__)
#include <pmmintrin.h>
#endif

namespace lamina::test {
namespace {

int64_t count_threads() { return std::distance(fs::directory_iterator("/proc/self/task"), {}); }

/// Uses each of the things that all threads share.
bool computes_right() {
  const Buffer buffer({3}, kFloat32);
  copy_into(buffer, rand({3}));
  const auto total = [](const Tensor& x) { return schema::call("sum", {x}).as_tensor(); };
  const auto squares = [](const Tensor& x) { return sum(x * x); };
  return multiplies_right() && jit(squares, ones({3}))(ones({3})).item<double>() == 3 &&
         compile(total)(buffer.view()).item<double>() < 3 && linalg::solve(2 * eye(40), ones({40})) == full({40}, 0.5);
}

bool holds_in_child(absl::FunctionRef<bool()> test) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(test() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Fork, AChildComputesOnThreadsOfItsOwn) {
  set_num_threads(2);
  ASSERT_TRUE(computes_right());
  EXPECT_TRUE(holds_in_child([] { return computes_right() && count_threads() > 1 && holds_in_child(computes_right); }));
  EXPECT_TRUE(computes_right());
}

void fork_while_others_compute() {
  std::atomic<bool> goes_on = true;
  const auto compute = [&] {
    while (goes_on) EXPECT_TRUE(computes_right());
  };
  const std::jthread first(compute), second(compute);
  for (int child = 0; child < 100; ++child) EXPECT_TRUE(holds_in_child(computes_right));
  goes_on = false;
}

TEST(Fork, IsSafeWhileOtherThreadsCompute) { EXPECT_IN_OWN_PROCESS(fork_while_others_compute()); }

TEST(Workers, FallAsleepWhenIdle) {
  set_num_threads(2);
  ASSERT_TRUE(multiplies_right());
  const auto is_awake = [](const fs::directory_entry& task) {
    std::string id, name, state;
    std::ifstream(task.path() / "stat") >> id >> name >> state;
    return name == "(lamina)" && state != "S";
  };
  // The test's own time limit ends this if a worker spins for good.
  while (std::ranges::any_of(fs::directory_iterator("/proc/self/task"), is_awake)) std::this_thread::yield();
  EXPECT_GT(count_threads(), 1);
}

void start_on_one_core() {
  unsetenv("OMP_NUM_THREADS");
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  EXPECT_EQ(get_num_threads(), 1);
}

TEST(ThreadCount, FollowsTheAffinityMask) { EXPECT_IN_OWN_PROCESS(start_on_one_core()); }

TEST(ThreadCount, FollowsTheUsualVariable) {
  EXPECT_IN_OWN_PROCESS(setenv("OMP_NUM_THREADS", "5,2", 1); EXPECT_EQ(get_num_threads(), 5));
}

class ControlGroups : public WithFolder {
 protected:
  internal::ContainerLimits limits_with(const std::map<std::string, std::string>& files) const {
    fs::remove_all(path);
    for (const auto& [name, text] : files) {
      fs::create_directories((path / name).parent_path());
      std::ofstream(path / name) << text << '\n';
    }
    return internal::container_limits(path);
  }
};

TEST_F(ControlGroups, TheTightestLimitOfAGroupAndItsParentsCounts) {
  const internal::ContainerLimits version_2 = limits_with({{"proc/self/cgroup", "0::/pod/job"},
                                                           {"sys/fs/cgroup/pod/cpu.max", "250000 100000"},
                                                           {"sys/fs/cgroup/pod/memory.max", "max"},
                                                           {"sys/fs/cgroup/pod/job/cpu.max", "max 100000"},
                                                           {"sys/fs/cgroup/pod/job/memory.max", "4096"}});
  EXPECT_EQ(version_2.cores, 3);
  EXPECT_EQ(version_2.bytes, 4096);
  const internal::ContainerLimits version_1 =
      limits_with({{"proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
                   {"sys/fs/cgroup/memory/memory.limit_in_bytes", "8192"}});
  EXPECT_EQ(version_1.cores, 1);
  EXPECT_EQ(version_1.bytes, 8192);
  EXPECT_EQ(limits_with({}).cores, internal::kUnlimited);
}

std::vector<Tensors> results_of_all_workloads() {
  std::vector<Tensors> results;
  for (const auto& workloads : {small_workloads(), large_workloads()}) {
    for (const Workload& workload : workloads) results.push_back(workload.run());
  }
  results.push_back({softmax(rand(random_key(0), {5}), 0), full({100'000}, 1e-30) * 1e-10, log(zeros({2}))});
  results.push_back(
      {full({1}, 1e30) * 1e-42, ones({1}) * 1e300, full({}, to_string(tensor({1e-310, double{NAN}})).size())});
  return results;
}

void compute_in_other_modes() {
  set_num_threads(2);
  const std::vector<Tensors> expected = results_of_all_workloads();
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#if defined(__x86_64__)
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#endif
  const int traps = fegetexcept();
  const std::vector<Tensors> actual = results_of_all_workloads();
  EXPECT_EQ(fegetexcept(), traps);
  std::fesetenv(FE_DFL_ENV);
  EXPECT_TRUE(actual == expected);
}

TEST(FloatingPointModes, OfTheHostChangeNoResult) { EXPECT_IN_OWN_PROCESS(compute_in_other_modes()); }

}  // namespace
}  // namespace lamina::test
