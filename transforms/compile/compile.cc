#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/compile/compile.h>
#include <lamina/transforms/compile/plan_cache.h>
#include <lamina/transforms/compile/print.h>
#include <lamina/transforms/compile/recorder.h>

#include <chrono>

namespace lamina::internal {
namespace {

/// The graphs of one call, of which there are several if it needed values on the way.
struct Report {
  std::vector<Graph> recorded;
  std::vector<Graph> optimized;
  std::chrono::duration<double> time{};
};

constinit thread_local Report* report = nullptr;

Tensors compute_graph(Graph graph, const Tensors& inputs) {
  if (report == nullptr) return cached_plan(std::move(graph))->run(inputs);
  report->recorded.push_back(graph);
  const auto start = std::chrono::steady_clock::now();
  const Plan plan(std::move(graph));
  report->time += std::chrono::steady_clock::now() - start;
  report->optimized.push_back(plan.optimized());
  return plan.run(inputs);
}

FlatTree record_call(Recorder& recorder, std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body) {
  for (int position = 0; position < std::ssize(arguments); ++position) {
    const Call call("compile");
    const FlatTree& argument = arguments[position];
    for (size_t leaf = 0; leaf < argument.size(); ++leaf) {
      if (argument[leaf].defined())
        argument[leaf] = recorder.as_argument(argument.usable_leaf(leaf, "argument", position));
    }
  }
  FlatTree result = body();
  for (const FlatTree& argument : arguments) argument.clear();
  return result;
}

}  // namespace

void run_compiled(std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body) {
  const NestedCall nested("compile");
  if (Interpreter* outer = Interpreter::recording()) {
    record_call(static_cast<Recorder&>(*outer), arguments, body);
    return;
  }
  FlatTree result;
  {
    const Running<Recorder> recorder(compute_graph);
    try {
      result = record_call(*recorder, arguments, body);
    } catch (...) {
      // What was stored outside before the failure is not lost, and an earlier failure comes first.
      Interpreter::catch_up();
      throw;
    }
    Interpreter::catch_up();
  }
  const Call call("compile");
  for (size_t leaf = 0; leaf < result.size(); ++leaf) {
    if (result[leaf].defined()) live_wrapper(result[leaf]);
  }
}

Explanation explain_call(absl::FunctionRef<void()> compiled_call) {
  if (Interpreter::recording() != nullptr) {
    const Call call("explain");
    fail(Cause::kFailedPrecondition, "cannot be used inside compile. Explain the outermost function.");
  }
  Report graphs;
  const ScopedValue reporting(report, &graphs);
  compiled_call();
  return {{as_text(graphs.recorded), as_graphviz(graphs.recorded)},
          {as_text(graphs.optimized), as_graphviz(graphs.optimized)},
          graphs.time.count()};
}

}  // namespace lamina::internal
