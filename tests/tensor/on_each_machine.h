#pragma once

#include <hwy/targets.h>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {

struct Machine {
  int64_t target;
  int threads;

  friend void PrintTo(const Machine& machine, std::ostream* out) {
    *out << hwy::TargetName(machine.target) << "_" << machine.threads;
  }
};

inline std::vector<Machine> machines() {
  std::vector<Machine> all;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) all.insert(all.end(), {{target, 1}, {target, 2}});
  return all;
}

/// Runs a test on each SIMD target that the CPU has, with one thread and two.
class OnEachMachine : public testing::TestWithParam<Machine> {
 protected:
  OnEachMachine() { use(GetParam()); }
  ~OnEachMachine() override { use({0, usual_threads_}); }

  /// Small integers make every order of summation exact.
  Tensor whole_numbers(const Shape& shape, DType dtype) { return sampler_.uniform(shape, kInt64, -3, 4).to(dtype); }

  const int usual_threads_ = get_num_threads();
  Sampler sampler_{testing::UnitTest::GetInstance()->current_test_info()->name()};

 private:
  static void use(const Machine& machine) {
    hwy::SetSupportedTargetsForTest(machine.target);
    hwy::GetChosenTarget().DeInit();
    set_num_threads(machine.threads);
  }
};

}  // namespace lamina::test
