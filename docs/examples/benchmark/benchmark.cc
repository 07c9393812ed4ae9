// Times the per-sample gradients of a model that PyTorch exported, by a loop, vmap, compile and jit, and draws a chart.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/strings/numbers.h>
#include <benchmark/benchmark.h>
#include <lamina/lamina.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "chart.h"

ABSL_FLAG(std::vector<std::string>, batches, std::vector<std::string>({"1", "4", "16", "64", "256"}), "Batch sizes");
ABSL_FLAG(double, gigabytes, 4, "Larger batches are left out if their gradients would take more than this");
ABSL_FLAG(std::string, inputs, "",
          "A safetensors file with one example's inputs, by name; by default they are made up");
ABSL_FLAG(std::string, output, "benchmark.svg", "Where to write the chart");

namespace {

using namespace lamina;
using Named = std::map<std::string, Tensor>;
using Method = std::function<Named(const Named& params, const Named& batch)>;

struct Problem {
  std::function<Tensor(const Named& params, const Named& inputs)> loss;  ///< Of one example.
  Named params;
  Named inputs;
};

Problem small_convolutional_network() {
  const auto loss = [](const Named& p, const Named& inputs) {
    const Tensor first = max_pool2d(relu(conv2d(inputs.at("image"), p.at("first"))), 2);
    const Tensor second = max_pool2d(relu(conv2d(first, p.at("second"))), 2);
    return cross_entropy(linear(flatten(second), p.at("head")), inputs.at("label"));
  };
  return {loss,
          {{"first", kaiming_normal({16, 1, 5, 5})},
           {"second", kaiming_normal({32, 16, 5, 5})},
           {"head", kaiming_normal({10, 512})}},
          {{"image", randn({1, 28, 28})}, {"label", full({}, 3, kInt64)}}};
}

/// Any loss takes about as long as another, so this is just the mean square of the outputs.
Problem exported_model(const std::string& path) {
  const ExportedModel model = load_exported(path);
  const auto loss = [=](const Named& params, const Named& inputs) {
    Tensor total = zeros({});
    for (const auto& [name, y] : model.outputs(params, inputs)) total += mean(square(y.to(kFloat32)));
    return total;
  };
  // 1 is valid as a token, a class and a mask alike.
  const auto made_up = [](const Tensor& x) {
    return is_floating_point(x.dtype()) ? randn(x.shape(), x.dtype()) : ones(x.shape(), x.dtype());
  };
  Named params = model.parameters();
  std::erase_if(params, [](const auto& entry) { return !is_floating_point(entry.second.dtype()); });
  if (params.empty()) throw std::runtime_error("the model has no parameters to differentiate by");
  return {loss, params, tree_map(made_up, model.example_inputs())};
}

/// Only `jit` needs to see the batch beforehand.
Method method_named(const std::string& name, const Problem& problem, const Named& batch) {
  auto mapped = vmap(grad(problem.loss), {.in_dims = {kUnmapped, 0}, .randomness = kDifferent});
  if (name == "vmap") return mapped;
  if (name == "compile") return compile(mapped);
  if (name == "jit") return jit(mapped, problem.params, batch);
  return [&problem](const Named& params, const Named& all) {
    std::vector<Named> gradients;
    for (const Named& inputs : tree_unstack(all)) gradients.push_back(grad(problem.loss)(params, inputs));
    return tree_stack(gradients);
  };
}

void time_method(benchmark::State& state, const std::string& name, const Problem& problem) {
  const Named batch = tree_stack(std::vector(state.range(), problem.inputs));
  const Method method = method_named(name, problem, batch);
  method(problem.params, batch);
  reset_peak_memory();
  while (state.KeepRunning()) benchmark::DoNotOptimize(method(problem.params, batch));
  state.counters["peak_bytes"] = static_cast<double>(memory_stats().peak_bytes);
  state.SetItemsProcessed(state.iterations() * state.range());
}

/// Prints the usual table, and keeps the rates for the chart.
class RateKeeper : public benchmark::ConsoleReporter {
 public:
  RateKeeper() : ConsoleReporter(OO_Tabular) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs)
      rates[run.run_name.function_name][std::stoll(run.run_name.args)] = run.counters.at("items_per_second");
  }

  example::Rates rates;
};

std::vector<int64_t> batch_sizes(const Named& params) {
  double gigabytes_each = 0;
  for (const auto& [name, x] : params) gigabytes_each += static_cast<double>(x.numel() * element_size(x.dtype())) / 1e9;
  std::vector<int64_t> sizes;
  for (const std::string& text : absl::GetFlag(FLAGS_batches)) {
    int64_t size = 0;
    if (!absl::SimpleAtoi(text, &size) || size < 1) throw std::runtime_error("'" + text + "' is no batch size");
    const double gigabytes = static_cast<double>(size) * gigabytes_each;
    if (size == 1 || gigabytes <= absl::GetFlag(FLAGS_gigabytes)) {
      sizes.push_back(size);
    } else {
      std::cout << "A batch of " << size << " is left out: its gradients take " << gigabytes << " GB.\n";
    }
  }
  if (sizes.empty()) throw std::runtime_error("no batch size is left");
  return sizes;
}

std::vector<std::string> names_of(const Named& tensors) {
  std::vector<std::string> names;
  for (const auto& [name, x] : tensors) names.push_back(name);
  return names;
}

void run(const char* model_path) {
  Problem problem = model_path != nullptr ? exported_model(model_path) : small_convolutional_network();
  if (const std::string path = absl::GetFlag(FLAGS_inputs); !path.empty())
    problem.inputs = load_safetensors(path, {.names = names_of(problem.inputs)});
  const std::vector<int64_t> sizes = batch_sizes(problem.params);
  for (const std::string name : {"loop", "vmap", "compile", "jit"}) {
    auto* cases = benchmark::RegisterBenchmark(name.c_str(), time_method, name, problem);
    for (const int64_t size : sizes) cases->Arg(size)->UseRealTime()->Unit(benchmark::kMillisecond);
  }
  RateKeeper keeper;
  benchmark::RunSpecifiedBenchmarks(&keeper);
  example::write_chart(absl::GetFlag(FLAGS_output), keeper.rates);
  std::cout << "The chart is in " << absl::GetFlag(FLAGS_output) << ".\n";
}

}  // namespace

int main(int argc, char** argv) {
  manual_seed(0);
  absl::SetProgramUsageMessage(
      "[MODEL.pt2] times the per-sample gradients of a model. --benchmark_filter and --benchmark_out work too");
  // Google Benchmark would answer --help with its own flags alone.
  if (std::count(argv, argv + argc, std::string("--help")) == 0) benchmark::Initialize(&argc, argv);
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  try {
    if (arguments.size() > 2) throw std::runtime_error("it takes one model");
    run(arguments.size() == 2 ? arguments[1] : nullptr);
  } catch (const std::exception& error) {
    std::cerr << "benchmark: " << error.what() << '\n';
    return 1;
  }
}
