#pragma once

#include <benchmark/benchmark.h>
#include <lamina/lamina.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

namespace bench {

/// SplitMix64 from state 0, which draws the same inputs as peers/workloads.py.
class Stream {
 public:
  lamina::Tensor uniform(const lamina::Shape& shape, double bound, lamina::DType dtype = lamina::kFloat32) {
    return ((2 * unit(shape) - 1) * bound).to(dtype);
  }

  lamina::Tensor integers(const lamina::Shape& shape, int64_t count) {
    return (unit(shape) * count).to(lamina::kInt64);
  }

 private:
  lamina::Tensor unit(const lamina::Shape& shape) {
    std::vector<double> values(lamina::internal::numel_of(shape));
    for (double& value : values) {
      uint64_t z = state_ += 0x9E3779B97F4A7C15;
      z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
      z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
      value = static_cast<double>((z ^ (z >> 31)) >> 11) * 0x1p-53;
    }
    return lamina::tensor(values, shape);
  }

  uint64_t state_ = 0;
};

/// Reports two checksums of the tree that `job` returns, to compare with the peers', and its size beside the peak of
/// memory that one warm call adds.
template <class Job>
void describe_result(benchmark::State& state, const Job& job) {
  using lamina::Tensor;
  double sum_of_squares = 0;
  double projection = 0;
  size_t result_bytes = 0;
  for (const Tensor& leaf : lamina::tree_leaves(job())) {
    const Tensor wide = flatten(leaf.to(lamina::kFloat64));
    sum_of_squares += dot(wide, wide).item<double>();
    projection += dot(wide, cos(lamina::arange(wide.numel(), lamina::kFloat64))).item<double>();
    result_bytes += leaf.numel() * element_size(leaf.dtype());
  }
  const size_t before = lamina::memory_stats().current_bytes;
  lamina::reset_peak_memory();
  benchmark::DoNotOptimize(job());
  state.counters["peak_bytes"] = static_cast<double>(lamina::memory_stats().peak_bytes - before);
  state.counters["result_bytes"] = static_cast<double>(result_bytes);
  state.counters["sum_of_squares"] = sum_of_squares;
  state.counters["projection"] = projection;
}

/// That, and then the time of `job`.
template <class Job>
void measure(benchmark::State& state, const Job& job) {
  describe_result(state, job);
  while (state.KeepRunning()) benchmark::DoNotOptimize(job());
}

inline double milliseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

enum class Mode : uint8_t { kEager, kCompiled, kJit };
inline constexpr std::array kModes = {Mode::kEager, Mode::kCompiled, Mode::kJit};

inline std::string suffix_of(Mode mode) { return std::array{"/eager", "/compiled", "/jit"}[static_cast<size_t>(mode)]; }

/// Times `f(args...)`. Unless it is eager, it also reports what is spent once, before the first result.
template <class F, class... Args>
void measure_call(benchmark::State& state, Mode mode, const F& f, const Args&... args) {
  if (mode == Mode::kJit) {
    const auto start = std::chrono::steady_clock::now();
    const auto jitted = lamina::jit(f, args...);
    benchmark::DoNotOptimize(jitted(args...));
    state.counters["first_call_ms"] = milliseconds_since(start);
    if (std::getenv("LAMINA_EXPLAIN") != nullptr) {
      const lamina::Explanation explanation = lamina::explain(jitted, args...);
      std::cerr << explanation.optimized.text << explanation.loops << explanation.assembly;
    }
    return measure(state, [&] { return jitted(args...); });
  }
  if (mode == Mode::kCompiled) state.counters["optimizing_ms"] = 1000 * lamina::explain(f, args...).seconds_optimizing;
  const auto compiled = lamina::compile(f);
  measure(state, [&] { return mode == Mode::kCompiled ? compiled(args...) : f(args...); });
}

/// Registers `body(state)` under `name`, in wall-clock time.
template <class Body>
void add_case(const std::string& name, Body body, benchmark::TimeUnit unit = benchmark::kMicrosecond) {
  benchmark::RegisterBenchmark(name.c_str(), std::move(body))->UseRealTime()->Unit(unit);
}

}  // namespace bench
