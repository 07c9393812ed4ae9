#include <benchmark/benchmark.h>
#include <lamina/tensor/backend/description.h>
#include <lamina/tensor/backend/threads.h>

#include <string>

#include "cases.h"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("kernels", lamina::internal::backend::describe_backends());
  benchmark::AddCustomContext("threads", std::to_string(lamina::get_num_threads()));
  bench::add_classifier_cases();
  bench::add_full_size_cases();
  bench::add_recipe_cases();
  bench::add_science_cases();
  bench::add_dynamics_cases();
  bench::add_cliff_cases();
  bench::add_growth_cases();
  bench::add_layer_cases();
  bench::add_overhead_cases();
  bench::add_spectral_cases();
  bench::add_scaling_cases();
  bench::add_update_cases();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
