#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/compiler/recorder.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/control/repeated_steps.h>
#include <lamina/transforms/control/staged_body.h>
#include <lamina/transforms/tree/flat_tree.h>
#include <lamina/transforms/tree/leaf_checks.h>
#include <lamina/transforms/tree/outline.h>

#include <absl/functional/function_ref.h>
#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

std::vector<Shape> shapes_of(const FlatTree& tree) {
  std::vector<Shape> shapes(tree.size());
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    if (tree[leaf].defined()) shapes[leaf] = tree[leaf].shape();
  }
  return shapes;
}

bool has_batched_leaf(const FlatTree& tree) {
  return std::ranges::any_of(tree.leaves(), [](const Tensor& x) { return x.defined() && differs_by_example(x); });
}

/// One call of `scan`. It takes its steps one by one, or many at once as a `Scan`.
class Scanner {
 public:
  Scanner(const ScanOptions& options, const FlatTree& x, int64_t length, absl::FunctionRef<WholeTree()> carry,
          absl::FunctionRef<WholeTree(bool)> step)
      : is_reverse_(options.reverse), length_(length), x_(x), xs_(x.leaves()), carry_(carry), step_(step) {}

  void run() {
    if (is_staging()) stage_steps();
    RepeatedSteps repeats("scan");
    // A short loop is better unrolled, where every pass can see through it.
    constexpr int64_t kFewestRolled = 8;
    if (repeats.are_worth_tracing() && (length_ >= kFewestRolled || Recorder::current()->tuning().ignores_cost))
      roll_steps(repeats);
    while (done_ < length_) take_plain_step();
    const Call call("scan");
    for (size_t leaf = 0; leaf < y_.size(); ++leaf) y_[leaf] = joined_column(leaf);
  }

 private:
  /// The results of some steps: of one as they are, and of several stacked.
  struct Piece {
    Tensors leaves;
    bool is_stacked;
  };

  int64_t first_row(int64_t count) const { return is_reverse_ ? length_ - done_ - count : done_; }

  Tensors row() const {
    Tensors leaves = xs_;
    for (Tensor& x : leaves) x = select(x, 0, first_row(1));
    return leaves;
  }

  /// Calls the user's function on what the trees hold, and gives the tensors of its result.
  Tensors call_step() {
    const std::vector<Shape> carried = shapes_of(carry_().leaves);
    const WholeTree result = step_(/*shapes_only=*/false);
    y_ = result.leaves;
    const Call call("scan");
    if (shapes_of(carry_().leaves) != carried && (has_batched_leaf(x_) || has_batched_leaf(carry_().leaves))) {
      fail("under vmap, the carry must keep its shapes. Start it with those that the step returns, and collect ",
           "what grows as the step's result.");
    }
    Tensors leaves = y_.usable_leaves("the step's result");
    if (!first_outline_) {
      for (const Tensor& y : leaves) first_types_.push_back(shape_only(y.shape(), y.dtype()));
      first_outline_.emplace(result);
    }
    Outline(result).check_same("a later step's result", *first_outline_, "the first");
    check_same_types(y_, "a later step's result", first_types_, "the first");
    return leaves;
  }

  void take_plain_step() {
    x_.assign(row());
    add_rows(call_step(), 1);
  }

  /// `call_step` as a function from the carry and the row to the next carry and the result. It leaves the trees empty.
  Tensors call_step_on(Tensors inputs) {
    x_.assign(std::span(inputs).last(xs_.size()));
    carry_().leaves.assign(std::span(inputs).first(inputs.size() - xs_.size()));
    inputs.clear();
    const Tensors results = call_step();
    x_.clear();
    y_.clear();
    Tensors next = carry_().leaves.leaves();
    carry_().leaves.clear();
    // A tensor that is not there yet may come at a later step.
    is_carried_ = defined_among(next);
    return concatenated(chosen(next, is_carried_), results);
  }

  Tensors step_inputs(Tensors carries, const Tensors& captures) const {
    return concatenated(concatenated(std::move(carries), row()), captures);
  }

  ResultTypes step_types(ResultTypes types) const {
    for (const Tensor& x : xs_) types.push_back({without_dim(x.shape(), 0), x.dtype()});
    return types;
  }

  void add_rows(Tensors leaves, int64_t count, bool is_stacked = false) {
    pieces_.push_back({std::move(leaves), is_stacked});
    done_ += count;
  }

  /// Takes the outputs of one step, and gives the carry among them.
  Tensors add_step(Tensors outputs) {
    const size_t carries = outputs.size() - first_types_.size();
    add_rows(sublist(outputs, carries), 1);
    outputs.resize(carries);
    return outputs;
  }

  /// Takes `count` steps of `body`, which keeps the types of `carries`, and gives the last of those.
  Tensors add_steps(const Subgraph& body, Tensors carries, const Tensors& captures, int64_t count) {
    const Call call("scan");
    const Scan scan{body, static_cast<int>(carries.size()), static_cast<int>(xs_.size()), count, is_reverse_};
    for (const Tensor& x : xs_) carries.push_back(narrow(x, 0, first_row(count), count));
    Tensors results = apply_loop(scan, concatenated(std::move(carries), captures));
    add_rows(sublist(results, scan.carries), count, /*is_stacked=*/true);
    results.resize(scan.carries);
    return results;
  }

  bool has_whole_carry() const { return std::ranges::all_of(carry_().leaves.leaves(), &Tensor::defined); }

  /// Stages a step, and if it keeps the carry as it is, takes all the rest with it. If not, it takes that one alone.
  void stage_steps() {
    constexpr int64_t kMostChanges = 4;
    const BodyStager stager("scan");
    const auto f = std::bind_front(&Scanner::call_step_on, this);
    while (done_ < length_) {
      if (done_ == kMostChanges && !stager.is_for_shapes()) fail_changing_carry();
      if (!has_whole_carry()) {
        take_plain_step();
        continue;
      }
      const Outline before(carry_());
      Tensors carries = usable_leaves("scan", carry_().leaves, "the carry");
      const ResultTypes types = step_types(types_of(carries));
      Staged body = stager.stage_once(types, f);
      const auto count = static_cast<int>(carries.size());
      const bool is_steady =
          before.equals(Outline(carry_())) && count_of(is_carried_) == count &&
          std::ranges::equal(body.graph.types_of(std::span(body.graph.outputs).first(count)), types_of(carries));
      const Tensors keys = draw_keys("scan", body);
      if (is_steady) {
        stager.check_repeats(body, types, f);
        carry_keys(body, count);
        carries = add_steps(stager.finish(std::move(body.graph)), concatenated(std::move(carries), keys), body.captures,
                            length_ - done_);
      } else {
        Tensors inputs = step_inputs(std::move(carries), concatenated(body.captures, keys));
        carries = add_step(Program(std::move(body.graph)).replay(std::move(inputs)));
      }
      carry_().leaves.assign(spread_out(std::move(carries), is_carried_));
    }
  }

  [[noreturn]] void fail_changing_carry() const {
    const Call call("scan");
    Outline(carry_()).check_comparable("the carry");
    fail(
        "under jit, the carry must settle on its shapes, dtypes and fields that are not tensors. Count in a tensor, "
        "and collect what grows as the step's result.");
  }

  /// Calls the function for each step, but takes each run of equal steps as one node.
  void roll_steps(RepeatedSteps& repeats) {
    if (!has_whole_carry()) return;
    Tensors carries = usable_leaves("scan", carry_().leaves, "the carry");
    RepeatedSteps::TracedStep waiting;
    int64_t count = 0;
    const auto take_waiting = [&] {
      if (count > 1) carries = add_steps(waiting.body, std::move(carries), waiting.captures, count);
      if (count == 1) carries = add_step(waiting.body->replay(step_inputs(std::move(carries), waiting.captures)));
      count = 0;
    };
    const auto arguments = [&] {
      take_waiting();
      return concatenated(carries, row());
    };
    const auto f = std::bind_front(&Scanner::call_step_on, this);
    ResultTypes types = step_types(types_of(carries));
    is_carried_.assign(carries.size(), true);
    while (done_ + count < length_ && repeats.are_worth_tracing() && count_of(is_carried_) == std::ssize(is_carried_)) {
      Tensors outputs;
      const RepeatedSteps::Verdict verdict = repeats.trace(types, arguments, f, outputs);
      if (verdict == RepeatedSteps::Verdict::kComputed) {
        carries = add_step(std::move(outputs));
        break;
      }
      if (verdict == RepeatedSteps::Verdict::kChanged) {
        take_waiting();
        waiting = repeats.last();
        types = step_types(sublist(waiting.body->output_types(), 0, count_of(is_carried_)));
      }
      ++count;
    }
    take_waiting();
    carry_().leaves.assign(spread_out(std::move(carries), is_carried_));
  }

  Tensor joined_column(size_t leaf) {
    Tensors parts;
    const bool has_stacks = std::ranges::any_of(pieces_, &Piece::is_stacked);
    for (Piece& piece : pieces_) {
      Tensor part = std::move(piece.leaves[leaf]);
      parts.push_back(has_stacks && !piece.is_stacked ? unsqueeze(part, 0) : std::move(part));
    }
    if (is_reverse_) std::ranges::reverse(parts);
    if (!has_stacks) return stack(parts);
    return parts.size() == 1 ? parts[0] : cat(parts);
  }

  bool is_reverse_;
  int64_t length_;
  const FlatTree& x_;
  Tensors xs_;
  absl::FunctionRef<WholeTree()> carry_;
  absl::FunctionRef<WholeTree(bool)> step_;
  int64_t done_ = 0;
  std::vector<Piece> pieces_;
  FlatTree y_;  // The result of the last call.
  std::optional<Outline> first_outline_;
  Tensors first_types_;
  Flags is_carried_;  // Which leaves of the carry the last traced step defined.
};

/// Gives the results of no steps the types that a step would.
void scan_nothing(const FlatTree& x, absl::FunctionRef<WholeTree(bool shapes_only)> step) {
  for (size_t leaf = 0; leaf < x.size(); ++leaf) x[leaf] = shape_only(without_dim(x[leaf].shape(), 0), x[leaf].dtype());
  const FlatTree y = step(/*shapes_only=*/true).leaves;
  const Tensors types = usable_leaves("scan", y, "the step's result");
  for (size_t leaf = 0; leaf < y.size(); ++leaf)
    y[leaf] = zeros(with_dim(types[leaf].shape(), 0, 0), types[leaf].dtype());
}

}  // namespace

void run_scan(const ScanOptions& options, const FlatTree& x, absl::FunctionRef<WholeTree()> carry,
              absl::FunctionRef<WholeTree(bool shapes_only)> step) {
  const NestedCall nested("scan");
  x.assign(usable_leaves("scan", x, "the sequence"));
  const int64_t length = [&] {
    const Call call("scan");
    return common_size(x, 0);
  }();
  if (length == 0) return scan_nothing(x, step);
  Scanner(options, x, length, carry, step).run();
}

}  // namespace lamina::internal
