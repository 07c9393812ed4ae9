#include <lamina/tensor/core/error.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/graph/trace.h>
#include <lamina/transforms/solvers/linear_solver.h>
#include <lamina/transforms/solvers/sparse_system.h>
#include <lamina/transforms/sparse/find_pattern.h>

namespace lamina::internal {
namespace {

/// The values of what a trace captured, where all its runs share them. Indices among them make a pattern tight.
Tensors known_captures(const Trace& run) {
  Tensors known(run.inputs.size());
  for (size_t i = 1; i < known.size(); ++i) {
    const Tensor& x = run.inputs[i];
    if (x.device() != kMeta && !depends_on_staged_arguments(x) && !differs_by_example(x))
      known[i] = try_call(plain_value, x).value_or(Tensor());
  }
  return known;
}

/// It holds for the branches that `f` takes at `x`.
std::optional<Pattern> pattern_at(const char* call, VectorFunction f, const Tensor& x, PatternLimits limits) {
  const Trace run = trace(call, {x}, [&](const Tensors& at) { return Tensors{f(at[0])}; });
  return find_pattern(*run.program, known_captures(run), limits);
}

}  // namespace

LinearSolver::LinearSolver(const char* call, LinearOptions options) : call_(call), options_(std::move(options)) {
  const Call scope(call);
  const LinearMethod method = options_.method;
  if (options_.solve && (method != LinearMethod::kAutomatic || options_.preconditioner))
    fail("a linear solver of your own takes the place of a method and a preconditioner. Give one or the other.");
  if (options_.preconditioner && (method == LinearMethod::kDense || method == LinearMethod::kSparse))
    fail("a factorisation has no use for a preconditioner. Choose conjugate gradients or GMRES.");
}

bool LinearSolver::stores(int64_t unknowns) const {
  constexpr int64_t kLargestDense = 512;
  const bool is_free = options_.method == LinearMethod::kAutomatic && !options_.solve && !options_.preconditioner;
  return options_.method == LinearMethod::kDense || (is_free && unknowns <= kLargestDense);
}

std::shared_ptr<const SparseSystem> LinearSolver::sparse_system(VectorFunction f, const Tensor& x) const {
  const bool is_asked = options_.method == LinearMethod::kSparse;
  if (!is_asked &&
      (options_.method != LinearMethod::kAutomatic || options_.solve || options_.preconditioner || has_given_up_))
    return nullptr;
  std::optional<Pattern> pattern;
  if (is_asked) {
    pattern = pattern_at(call_, f, x, {.entries = int64_t{1} << 29, .work = int64_t{1} << 31});
    const Call scope(call_);
    if (!pattern) fail(Cause::kResourceExhausted, "the Jacobian is too dense for LinearMethod::kSparse.");
  } else {
    // An equation whose derivative cannot be staged can still be multiplied by.
    const int64_t entries = std::min<int64_t>(100 * x.numel(), 1 << 28);
    pattern = try_call(pattern_at, call_, f, x, PatternLimits{entries, 10 * entries}).value_or(std::nullopt);
  }
  if (pattern && last_ != nullptr && last_->pattern() == *pattern) return last_;
  has_given_up_ = !is_asked && !(pattern && is_cheap_to_factor(*pattern));
  return last_ = pattern && !has_given_up_ ? std::make_shared<const SparseSystem>(std::move(*pattern)) : nullptr;
}

}  // namespace lamina::internal
