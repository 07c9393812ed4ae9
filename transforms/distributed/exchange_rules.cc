#include <absl/strings/str_cat.h>
#include <lamina/functorch/batching/rules.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/distributed/description.h>
#include <lamina/transforms/distributed/exchange_rules.h>

#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/graph/rules.h>
#include <algorithm>
#include <memory>

namespace lamina::internal {
namespace {

using enum Exchange::Kind;

/// A user's call, which the exchanges that transforms derive from it share.
struct Origin {
  const char* name;
  /// The agreement at which it first ran. That tells its derivatives from those of another call on the same shapes.
  int64_t number = 0;
};

/// Gathering and broadcasting are transposed by a sum, of which each rank then keeps its own part.
Exchange::Kind transpose_of(Exchange::Kind kind) {
  if (kind == kFanOut) return kFanIn;
  return kind == kFanIn ? kFanOut : kAllReduce;
}

class ExchangeRules final : public Rules {
 public:
  ExchangeRules(const Exchange& exchange, std::shared_ptr<Origin> origin, Intent intent)
      : exchange_(exchange), origin_(std::move(origin)), intent_(std::move(intent)) {}

  static TensorList apply(const Exchange& exchange, std::shared_ptr<Origin> origin, Intent intent, Tensors operands) {
    for (Tensor& x : operands) x = as_captured(x);
    // A rank on which no operand has a derivative would not join in the exchange of derivatives.
    intent.push_back(describe_derivatives(operands));
    return dispatch(CustomRule{std::make_shared<ExchangeRules>(exchange, std::move(origin), std::move(intent))},
                    operands);
  }

  const char* name() const override { return origin_->name; }

  TensorList evaluate(std::span<Tensor> operands) const override {
    if (exchange_.kind == kFanOut) return {operands.begin(), operands.end()};
    if (std::ranges::any_of(operands, [](const Tensor& x) { return x.device() == kMeta; })) {
      for (Tensor& x : operands) x = shape_only(result_shape(exchange_, x.shape()), result_dtype(exchange_, x.dtype()));
      return {operands.begin(), operands.end()};
    }
    const Call call(name());
    Intent intent = intent_;
    intent.push_back(absl::StrCat("work left from collective number ", origin_->number));
    check_together(exchange_.communicator, [&] {
      for (Tensor& x : operands) {
        x = plain_value(std::move(x));
        intent.push_back(describe_type(x));
      }
    });
    const int64_t number = agree(exchange_.communicator, intent);
    if (origin_->number == 0) origin_->number = number;
    return exchange_elements(exchange_, operands);
  }

  ResultTypes result_types(std::span<const Tensor> operands) const override {
    ResultTypes types;
    for (const Tensor& x : operands)
      types.push_back({result_shape(exchange_, x.shape()), result_dtype(exchange_, x.dtype())});
    return types;
  }

  bool has_effect() const override { return true; }

  TensorList batch(Batch& batch) const override {
    const Call call(name());
    Intent intent = intent_;
    check_together(exchange_.communicator, [&] {
      for (const Numbering& numbering : batch.examples.numberings) {
        if (batch.examples.are_in_branch) {
          fail(Cause::kFailedPrecondition,
               "cannot be used in a branch or loop that only some examples take. Call it outside.");
        }
        intent.push_back(absl::StrCat("a vmap over ", batch.size, " examples at level ", numbering.level));
      }
    });
    for (int i = 0; i < std::ssize(batch.operands); ++i) batch.add_batch_dim(i);
    TensorList results =
        dispatch(CustomRule{std::make_shared<ExchangeRules>(exchange_, origin_, std::move(intent))}, batch.operands);
    if (exchange_.kind == kAllGather) {
      for (Tensor& result : results) result = transpose(result, 0, 1);
    }
    return results;
  }

  TensorList jvp(const ForwardStep& step) const override {
    Tensors tangents(step.tangents.begin(), step.tangents.end());
    for (size_t i = 0; i < tangents.size(); ++i)
      fill_zero(tangents[i], exchange_.kind, step.operands[i].shape(), step.operands[i].dtype());
    return apply_to_defined(exchange_.kind, "the tangents of ", std::move(tangents));
  }

  Reads reads() const override { return kReadsNothing; }

  void vjp(BackwardStep& step) const override {
    const Exchange::Kind transposed = transpose_of(exchange_.kind);
    Tensors cotangents;
    for (int i = 0; i < step.result_count(); ++i) {
      cotangents.push_back(std::move(step.cotangent(i)));
      fill_zero(cotangents.back(), transposed, result_shape(exchange_, step.shape(i)), step.dtype(i));
    }
    const TensorList sums = apply_to_defined(transposed, "the backward pass of ", std::move(cotangents));
    for (int i = 0; i < step.operand_count(); ++i) {
      if (step.wants(i) && sums[i].defined()) step.gradient(i).add(own_part(sums[i]));
    }
  }

 private:
  /// A symbolic zero here may be a number on another rank, so it has to be sent. Fanning out sends nothing, and fills
  /// only empty tensors, which `data_parallel` uses to keep all ranks in a pass.
  static void fill_zero(Tensor& derivative, Exchange::Kind kind, const Shape& shape, DType dtype) {
    if (derivative.defined() || !is_inexact(dtype)) return;
    if (kind != kFanOut || numel_of(shape) == 0) derivative = zeros(shape, dtype);
  }

  TensorList apply_to_defined(Exchange::Kind kind, const char* role, Tensors derivatives) const {
    TensorList results(derivatives.begin(), derivatives.end());
    std::erase_if(derivatives, [](const Tensor& x) { return !x.defined(); });
    Intent intent = intent_;
    intent.front().insert(0, role);
    TensorList exchanged =
        apply({kind, exchange_.communicator, exchange_.root}, origin_, std::move(intent), std::move(derivatives));
    Tensor* next = exchanged.begin();
    for (Tensor& result : results) {
      if (result.defined()) result = std::move(*next++);
    }
    return results;
  }

  Tensor own_part(const Tensor& total) const {
    const int rank = exchange_.communicator.rank();
    if (exchange_.kind == kAllGather) return select(total, 0, rank);
    // A symbolic or constant zero would drop this rank from the derivatives that come next.
    if (exchange_.kind == kBroadcast && rank != exchange_.root) return where(zeros({}, kBool), total, 0);
    return total;
  }

  Exchange exchange_;
  std::shared_ptr<Origin> origin_;
  Intent intent_;
};

}  // namespace

Tensors apply_exchange(const char* name, const Exchange& exchange, Intent intent, Tensors operands) {
  const TensorList results =
      ExchangeRules::apply(exchange, std::make_shared<Origin>(Origin{name}), std::move(intent), std::move(operands));
  return {results.begin(), results.end()};
}

}  // namespace lamina::internal
