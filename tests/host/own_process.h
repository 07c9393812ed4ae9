#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "support/checks.h"

// Runs a statement in a process of its own, which has not used lamina yet. A hang or a failed expectation fails the
// test.
#define EXPECT_IN_OWN_PROCESS(statement)          \
  GTEST_FLAG_SET(death_test_style, "threadsafe"); \
  EXPECT_EXIT(::lamina::test::run_and_exit([&] { statement; }), testing::ExitedWithCode(0), "")

namespace lamina::test {

[[noreturn]] inline void run_and_exit(absl::FunctionRef<void()> body) {
  alarm(120);
  body();
  const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  _exit(result.Failed() ? 1 : 0);
}

/// Lets the process map so many more megabytes than it has now.
inline void limit_address_space(uint64_t megabytes) {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{pages * sysconf(_SC_PAGESIZE) + (megabytes << 20), RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

/// Whether a product that is large enough for OpenBLAS and threads comes out right.
inline bool multiplies_right() { return matmul(ones({200, 200}), ones({200, 200})) == full({200, 200}, 200); }

}  // namespace lamina::test
