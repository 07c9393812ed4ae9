#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/sparse/compression.h>
#include <lamina/transforms/sparse/find_pattern.h>
#include <lamina/transforms/sparse_derivatives.h>
#include <lamina/transforms/staged_program.h>
#include <lamina/transforms/tree/leaf_checks.h>

#include <cmath>

namespace lamina::internal {
namespace {

using OnVector = absl::FunctionRef<Tensor(const Tensor&)>;

constexpr PatternLimits kSparseLimits{.entries = int64_t{1} << 29, .work = int64_t{1} << 31};

const char* sparse_call(bool is_hessian) { return is_hessian ? "sparse_hessian" : "sparse_jacobian"; }

Tensor gradient_of(OnVector f, const Tensor& x) {
  return jacobian_times([&](const Tensor& at) { return f(at).to(x.dtype()); }, x, ones({1}, x.dtype()),
                        /*transposed=*/true);
}

bool has_custom_rules(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    const auto has_some = [](const Subgraph& body) { return has_custom_rules(body->graph()); };
    return node.primitive.is_one_of<CustomRule>() || std::ranges::any_of(subgraphs_of(node.primitive), has_some);
  });
}

Subgraph gradient_program(const Program& f) {
  return stage_closed({.name = "jit"}, f.input_types(), [&](const Tensors& inputs) {
    return Tensors{gradient_of(
        [&](const Tensor& x) { return f.replay(concatenated(Tensors{x}, sublist(inputs, 1)))[0]; }, inputs[0])};
  });
}

Pattern found_pattern(const Program& f, bool is_hessian) {
  std::optional<Pattern> pattern =
      is_hessian ? find_pattern(*gradient_program(f), {}, kSparseLimits) : find_pattern(f, {}, kSparseLimits);
  if (!pattern) {
    fail(Cause::kResourceExhausted, "the matrix, or that of some step of the function, is too dense: the limit is ",
         kSparseLimits.entries, " entries. If it is only a step, supply the pattern.");
  }
  return std::move(*pattern);
}

}  // namespace

void check_sparse_unknown(bool is_hessian, const FlatTree& x) {
  const Call call(sparse_call(is_hessian));
  check_floating_leaves(x, "the argument");
}

SparsePlan::SparsePlan(const StagedProgram& f, bool is_hessian, const SparseMatrix* supplied)
    : is_hessian_(is_hessian),
      is_supplied_(supplied != nullptr),
      has_custom_rules_(has_custom_rules(f.program->graph())) {
  const Call call(sparse_call(is_hessian));
  const Program& program = f.without_draws();
  const int64_t columns = numel_of(program.input_types()[0].shape);
  const int64_t results = numel_of(program.output_types()[0].shape);
  if (is_hessian && results != 1) fail("the function must give one number, but gave ", results, ".");
  Pattern pattern = is_supplied_ ? pattern_of(*supplied) : found_pattern(program, is_hessian);
  if (const int64_t rows = is_hessian ? columns : results; pattern.rows() != rows || pattern.columns != columns)
    fail("the pattern is ", pattern.rows(), " by ", pattern.columns, ", but the matrix is ", rows, " by ", columns,
         ".");
  if (is_hessian) {
    Pattern symmetric = mirrored_entries(pattern);
    if (is_supplied_ && symmetric != pattern) fail("the pattern must be symmetric, with both its triangles.");
    pattern = std::move(symmetric);
  }
  compression_ = std::make_shared<const Compression>(is_hessian ? color_hessian(pattern) : color_jacobian(pattern));
  const auto at_once = Interpreter::stop_capturing();
  structure_ = structure_of(pattern);
}

int64_t SparsePlan::num_colors() const { return compression_->num_colors(); }

Tensor SparsePlan::entries(OnVector f, const Tensor& x) const {
  const auto differentiated = [&](const Tensor& at) { return is_hessian_ ? gradient_of(f, at) : f(at).to(x.dtype()); };
  Tensor entries = compression_->entries(differentiated, x);
  if (is_supplied_ || has_custom_rules_) check_entries(differentiated, detach(x), detach(entries));
  return entries;
}

/// A missing entry would be added to another of its colour, so it shows in a product with random numbers.
void SparsePlan::check_entries(OnVector f, const Tensor& x, const Tensor& entries) const {
  if (x.numel() == 0 || structure_.num_rows() == 0) return;
  const Tensor probe = 1 + rand(random_key(0), x.shape(), x.dtype());
  const Tensor expected = detach(jacobian_times(f, x, probe));
  SparseMatrix matrix = structure_;
  matrix.values = entries;
  const Tensor error = abs(matrix.times(probe) - expected);
  matrix.values = abs(entries);
  const Tensor size = matrix.times(probe) + abs(expected);
  const double epsilon = epsilon_of(x.dtype());
  const Call call(sparse_call(is_hessian_));
  check(~any(error > std::sqrt(epsilon) * size + 64 * epsilon * amax(nan_to_num(size, {.posinf = 0}))),
        is_supplied_ ? "the matrix has an entry that the pattern lacks."
                     : "a custom rule is not the derivative of its function, so the ways of finding entries disagree. "
                       "Use jacfwd or jacrev.");
}

}  // namespace lamina::internal
