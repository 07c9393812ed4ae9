#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/compiler/plan.h>
#include <lamina/transforms/compiler/tuning.h>
#include <lamina/transforms/control/staged_body.h>
#include <lamina/transforms/jit.h>
#include <lamina/transforms/tree/flat_tree.h>
#include <lamina/transforms/tree/outline.h>

#include <absl/functional/function_ref.h>
#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/native.h>
#include <lamina/transforms/staged_program.h>
#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

[[noreturn]] void fail_other_fields(int position) {
  fail(name_of("argument", position),
       " differs from its example in a value that is not a tensor. Make it a tensor, or call jit again for the new "
       "value.");
}

Words plain_fields_of(const WholeTree& tree) { return tree.spelling(/*is_for_comparison=*/true).words; }

}  // namespace

class StagedCall {
 public:
  StagedCall(Tuning tuning, std::span<const WholeTree> arguments, absl::FunctionRef<FlatTree()> body) {
    for (int position = 0; position < std::ssize(arguments); ++position) {
      const Call call("jit");
      const FlatTree& tree = arguments[position].leaves;
      examples_.push_back({tree.structure(), plain_fields_of(arguments[position])});
      for (size_t leaf = 0; leaf < tree.size(); ++leaf)
        types_.push_back(type_of(tree.usable_leaf(leaf, "argument", position)));
      add_names(tree, name_of("argument", position));
    }
    const Compiler* compiler = &Optimizer::with(tuning);
    Staged staged = stage({.name = "jit", .is_isolated = true, .compiler = compiler}, types_, [&](Tensors traced) {
      for (auto next = traced.begin(); const WholeTree& argument : arguments) {
        for (size_t leaf = 0; leaf < argument.leaves.size(); ++leaf) argument.leaves[leaf] = std::move(*next++);
      }
      const FlatTree result = body();
      for (const WholeTree& argument : arguments) argument.leaves.clear();
      add_names(result, "the result");
      return take_leaves("jit", result, "the result");
    });
    const Call call("jit");
    if (std::ranges::any_of(staged.graph.constants,
                            [](const Tensor& x) { return x.defined() && x.device() == kMeta; })) {
      fail(Cause::kFailedPrecondition,
           "the result depends on a captured tensor on the meta device, which has no elements.");
    }
    remove_dead_nodes(staged.graph);
    note_mapped_files(staged.graph);
    staged_.draws = staged.draws;
    staged_.program = std::make_shared<const Program>(std::move(staged.graph), compiler);
  }

  const StagedProgram& program() const { return staged_; }

  void run(std::span<const WholeTree> arguments, const FlatTree& result) const {
    const Call call("jit");
    for (const auto& [file, holder] : mapped_files_) file->check_unchanged();
    Tensors operands;
    operands.reserve(types_.size() + staged_.draws);
    for (int position = 0; position < std::ssize(arguments); ++position)
      take_argument(arguments[position], position, operands);
    for (int draw = 0; draw < staged_.draws; ++draw) operands.push_back(next_random_key(Interpreter::innermost()));
    TensorList results = dispatch(Jit{staged_.program}, operands);
    for (size_t leaf = 0; leaf < results.size(); ++leaf) result[leaf] = std::move(results[leaf]);
  }

 private:
  struct Example {
    Structure structure;
    Words plain_fields;  ///< These include the sizes and keys of its containers.
  };

  void note_mapped_files(const Graph& graph) {
    for (const Tensor& x : graph.constants) {
      if (x.defined() && TensorAccess::impl(x).form() == Form::kMapped) mapped_files_.emplace(&dense(x).storage(), x);
    }
    for (const Node& node : graph.nodes) {
      for (const Subgraph& body : subgraphs_of(node.primitive)) note_mapped_files(body->graph());
    }
  }

  void add_names(const FlatTree& tree, const std::string& role) {
    for (const std::string& path : tree.leaf_paths())
      staged_.names.push_back(path.empty() ? role : absl::StrCat(role, " (", path, ")"));
  }

  void take_argument(const WholeTree& argument, int position, Tensors& operands) const {
    const FlatTree& tree = argument.leaves;
    if (plain_fields_of(argument) != examples_[position].plain_fields) {
      check_same_structure(name_of("argument", position), tree.structure(), "its example",
                           examples_[position].structure);
      fail_other_fields(position);
    }
    for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
      const TensorType& type = types_[operands.size()];
      const Tensor& x = operands.emplace_back(tree.usable_leaf(leaf, "argument", position));
      if (x.dtype() == type.dtype && x.shape() == type.shape) continue;
      fail(tree.name_leaf(name_of("argument", position), leaf), " is ", x.dtype(), " of shape ", x.shape(),
           ", but its example was ", type.dtype, " of shape ", type.shape,
           ". Call jit again for it, or use compile, under which shapes can change.");
    }
  }

  std::vector<Example> examples_;
  ResultTypes types_;
  StagedProgram staged_;
  std::map<const Storage*, Tensor> mapped_files_;
};

std::shared_ptr<const StagedCall> stage_call(Tuning tuning, std::span<const WholeTree> arguments,
                                             absl::FunctionRef<FlatTree()> body) {
  const NestedCall nested("jit");
  if (tuning.code != Code::kNone) {
    // If LLVM is missing, this line should say so, rather than some later call.
    const Call call("jit");
    backend::processor_named("native");
  }
  return std::make_shared<const StagedCall>(tuning, arguments, body);
}

const StagedProgram& program_of(const StagedCall& staged) { return staged.program(); }

void run_staged(const StagedCall& staged, std::span<const WholeTree> arguments, const FlatTree& result) {
  staged.run(arguments, result);
}

void fail_other_value(size_t position) {
  const Call call("jit");
  fail_other_fields(static_cast<int>(position));
}

}  // namespace lamina::internal
