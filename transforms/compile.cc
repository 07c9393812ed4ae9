#include <lamina/autograd/tape.h>
#include <lamina/functorch/levels/grad_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/compile.h>
#include <lamina/transforms/compiler/recorder.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <span>
#include <vector>

namespace lamina::internal {
namespace {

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

/// Runs `work` under a recorder of its own, and computes all that it did.
void compile_work(Tuning tuning, Report* report, absl::FunctionRef<void(Recorder&)> work) {
  // Note where this work starts on each running tape, so that its backward pass is compiled too.
  std::vector<std::pair<Tape*, size_t>> tapes;
  for (Interpreter* level = Interpreter::innermost(); level != nullptr; level = level->parent()) {
    if (const auto* reverse = dynamic_cast<const GradLevel*>(level))
      tapes.emplace_back(&reverse->tape(), reverse->tape().size());
  }
  const Running<Recorder> recorder(tuning, report);
  try {
    work(*recorder);
  } catch (...) {
    // What was stored outside before the failure is not lost, and an earlier failure comes first.
    recorder->catch_up();
    throw;
  }
  recorder->catch_up();
  for (const auto& [tape, first] : tapes) {
    tape->end_section(first, [tuning](absl::FunctionRef<void()> backward) {
      if (is_staging() || Recorder::current() != nullptr) return backward();
      compile_work(tuning, nullptr, [&](Recorder& /*recorder*/) { backward(); });
    });
  }
}

}  // namespace

void run_compiled_with(Tuning tuning, Explanation* explanation, std::span<const FlatTree> arguments,
                       absl::FunctionRef<FlatTree()> body) {
  const NestedCall nested("compile");
  Recorder* outer = Recorder::current();
  if (explanation != nullptr && (outer != nullptr || is_staging())) {
    const Call call("explain");
    fail(Cause::kFailedPrecondition, "cannot be used inside compile or jit. Explain the outermost function.");
  }
  if (is_staging()) return static_cast<void>(body());
  if (outer != nullptr) return static_cast<void>(record_call(*outer, arguments, body));
  FlatTree result;
  Report report;
  compile_work(tuning, explanation != nullptr ? &report : nullptr,
               [&](Recorder& recorder) { result = record_call(recorder, arguments, body); });
  const Call call("compile");
  for (size_t leaf = 0; leaf < result.size(); ++leaf) {
    if (result[leaf].defined()) live_wrapper(result[leaf]);
  }
  if (explanation == nullptr) return;
  *explanation = {{as_text(report.recorded), as_graphviz(report.recorded)},
                  {as_text(report.optimized), as_graphviz(report.optimized)},
                  report.time.count()};
  auto [loops, assembly] = machine_code_of(report.optimized);
  explanation->loops = std::move(loops);
  explanation->assembly = std::move(assembly);
}

}  // namespace lamina::internal
