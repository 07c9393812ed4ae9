#include <lamina/functorch/batching/rules.h>
#include <lamina/tensor/core/error.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/rules.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <ranges>

namespace lamina::internal {
namespace {

/// Padding the rank after the batch dim keeps broadcasting from pairing it with a logical dim.
void pad_rank(Tensor& x, int logical_rank) {
  if (x.dim() > logical_rank) return;
  Reshape padded{x.shape()};
  while (rank_of(padded.shape) <= logical_rank) padded.shape.insert(padded.shape.begin() + 1, 1);
  x = apply_primitive(padded, std::move(x));
}

TensorList elementwise(Primitive primitive, Batch& batch) {
  int rank = 0;
  for (size_t i = 0; i < batch.operands.size(); ++i) {
    rank = std::max(rank, batch.operands[i].dim() - static_cast<int>(batch.batched[i]));
  }
  for (size_t i = 0; i < batch.operands.size(); ++i) {
    if (batch.batched[i]) pad_rank(batch.operands[i], rank);
  }
  return dispatch(primitive, batch.operands);
}

/// For a primitive that works along `dim` and treats all other dims alike.
template <class P>
TensorList along_next_dim(P p, Batch& batch) {
  ++p.dim;
  return dispatch(p, batch.operands);
}

/// The same for two operands of equal rank that broadcast.
template <class P>
TensorList along_next_dim_of_pair(const P& p, Batch& batch) {
  batch.add_unit_dim(0);
  batch.add_unit_dim(1);
  return along_next_dim(p, batch);
}

/// The same where the operands do not broadcast.
template <class P>
TensorList along_next_dim_of_all(const P& p, Batch& batch) {
  batch.add_batch_dims();
  return along_next_dim(p, batch);
}

template <class P>
TensorList along_next_dims(P p, Batch& batch) {
  for (int& dim : p.dims) ++dim;
  return dispatch(p, batch.operands);
}

/// For a primitive with `ExampleNames`: the numbers of this batch's examples join its operands.
template <class P>
TensorList with_numbers(P p, Batch& batch) {
  batch.add_batch_dim(0);
  for (int i = 1; i < std::ssize(batch.operands); ++i) batch.add_unit_dim(i);
  TensorList operands(batch.operands.begin(), batch.operands.end());
  Shape column = {batch.size};
  column.resize(operands[0].dim() - p.names.rank, 1);
  for (const Numbering& numbering : batch.examples.numberings | std::views::reverse) {
    // A function that was staged by itself counted its levels from 1.
    Dims& levels = p.names.levels;
    const int shift = !levels.empty() && levels.back() <= numbering.level ? numbering.level : 0;
    for (int& level : levels) level += shift;
    levels.push_back(numbering.level);
    operands.push_back(reshape(numbering.numbers(batch.size), column));
  }
  return dispatch(p, operands);
}

/// `apply()`, which looks up the indices of `operand`. Its kernel refuses a bad one, but cannot say whose it is.
template <class Apply>
TensorList naming_bad_indices(Batch& batch, int operand, const RequireIndices& wanted, const Apply& apply) {
  const auto is_empty = [](const Tensor& x) { return x.numel() == 0; };
  if (!batch.batched[operand] || wanted.rules.are_valid || std::ranges::any_of(batch.operands, is_empty))
    return apply();
  Tensor index = batch.operands[operand];
  const auto require = [&] {
    Batch indices{.size = batch.size, .examples = batch.examples, .operands = {&index, 1}, .batched = {true}};
    with_numbers(RequireIndices{wanted.size, wanted.rules, wanted.are_classes, {index.dim() - 1}}, indices);
  };
  // A kernel that runs later fails where this cannot catch it.
  if (Interpreter::capturing() != nullptr) {
    require();
    return apply();
  }
  try {
    return apply();
  } catch (const Error&) {
    require();
    throw;
  }
}

/// The size of a dim of one example.
int64_t size_of(const Batch& batch, int operand, int dim) {
  return batch.operands[operand].shape()[batch.batched[operand] ? dim + 1 : dim];
}

/// For a primitive of (base, source, index).
template <class P>
TensorList writing_at_indices(const P& p, Batch& batch) {
  return naming_bad_indices(batch, 2, {size_of(batch, 0, p.dim), {}, false, {}},
                            [&] { return along_next_dim_of_all(p, batch); });
}

}  // namespace

void Batch::add_unit_dim(int operand) {
  if (!batched[operand]) operands[operand] = unsqueeze(operands[operand], 0);
}

void Batch::add_batch_dim(int operand) {
  if (!batched[operand]) operands[operand] = expand(operands[operand], with_dim(operands[operand].shape(), 0, size));
}

void Batch::add_batch_dims() {
  for (int i = 0; i < std::ssize(operands); ++i) add_batch_dim(i);
}

TensorList batch_rule(const Unary& p, Batch& batch) { return elementwise(p, batch); }
TensorList batch_rule(const Binary& p, Batch& batch) { return elementwise(p, batch); }
TensorList batch_rule(const Where& p, Batch& batch) { return elementwise(p, batch); }
TensorList batch_rule(const ProductSum& p, Batch& batch) { return elementwise(p, batch); }
TensorList batch_rule(const Cast& p, Batch& batch) { return elementwise(p, batch); }
TensorList batch_rule(const IncompleteGamma& p, Batch& batch) { return elementwise(p, batch); }
TensorList batch_rule(const Pairs& p, Batch& batch) { return dispatch(p, batch.operands); }
TensorList batch_rule(const Fourier& p, Batch& batch) { return along_next_dim(p, batch); }
TensorList batch_rule(const RunningArgExtremum& p, Batch& batch) { return along_next_dim(p, batch); }
TensorList batch_rule(const Detach& p, Batch& batch) { return elementwise(p, batch); }

TensorList batch_rule(const SearchSorted& p, Batch& batch) { return elementwise(p, batch); }

TensorList batch_rule(const Narrow& p, Batch& batch) { return along_next_dim(p, batch); }
TensorList batch_rule(const ArgExtremum& p, Batch& batch) { return along_next_dim(p, batch); }
TensorList batch_rule(const Argsort& p, Batch& batch) { return along_next_dim(p, batch); }
TensorList batch_rule(const Softmax& p, Batch& batch) { return along_next_dim(p, batch); }
TensorList batch_rule(const LogSumExp& p, Batch& batch) { return along_next_dim(p, batch); }
TensorList batch_rule(const Standardize& p, Batch& batch) { return along_next_dim(p, batch); }
TensorList batch_rule(const Sum& p, Batch& batch) { return along_next_dims(p, batch); }
TensorList batch_rule(const Norm& p, Batch& batch) { return along_next_dims(p, batch); }
TensorList batch_rule(const Extremum& p, Batch& batch) { return along_next_dims(p, batch); }

TensorList batch_rule(const Random& p, Batch& batch) { return dispatch(p, batch.operands); }

TensorList batch_rule(const Iota& p, Batch& batch) { return dispatch(p, batch.operands); }

TensorList batch_rule(const StandIn& p, Batch& batch) {
  const Tensor& active = batch.operands[1];
  if (!batch.batched[1]) return transpose(apply_primitive(p, transpose(batch.operands[0], 0, 1), active), 0, 1);
  batch.add_batch_dim(0);
  const Tensor& x = batch.operands[0];
  const Tensor first = along_dim(argmax(active.to(kUInt8), 1), 0, x.dim());
  return expand(apply_primitive(Gather{1, {.are_valid = true}}, apply_primitive(Detach{}, x), first), x.shape());
}

TensorList batch_rule(const RunStep& p, Batch& batch) { return dispatch(p, batch.operands); }
TensorList batch_rule(const CustomRule& p, Batch& batch) { return p.rules->batch(batch); }

TensorList batch_rule(const Require& p, Batch& batch) { return with_numbers(p, batch); }
TensorList batch_rule(const RequireIndices& p, Batch& batch) { return with_numbers(p, batch); }
TensorList batch_rule(const Print& p, Batch& batch) { return with_numbers(p, batch); }

TensorList batch_rule(const Reshape& p, Batch& batch) {
  return dispatch(Reshape{with_dim(p.shape, 0, batch.size)}, batch.operands);
}

TensorList batch_rule(const Permute& p, Batch& batch) {
  Permute shifted{{0}};
  for (const int dim : p.dims) shifted.dims.push_back(dim + 1);
  return dispatch(shifted, batch.operands);
}

TensorList batch_rule(const Expand& p, Batch& batch) {
  pad_rank(batch.operands[0], rank_of(p.shape));
  return dispatch(Expand{with_dim(p.shape, 0, batch.size)}, batch.operands);
}

TensorList batch_rule(const Assemble& p, Batch& batch) { return along_next_dim_of_all(p, batch); }
TensorList batch_rule(const RowSlope& p, Batch& batch) { return along_next_dim_of_all(p, batch); }
TensorList batch_rule(const Recurrence& p, Batch& batch) { return along_next_dim_of_all(p, batch); }

TensorList batch_rule(const Cross& p, Batch& batch) { return along_next_dim_of_pair(p, batch); }

TensorList batch_rule(const Gather& p, Batch& batch) {
  return naming_bad_indices(batch, 1, {size_of(batch, 0, p.dim), p.rules, false, {}},
                            [&] { return along_next_dim_of_pair(p, batch); });
}

TensorList batch_rule(const Put& p, Batch& batch) { return writing_at_indices(p, batch); }

TensorList batch_rule(const ScatterExtremum& p, Batch& batch) { return writing_at_indices(p, batch); }

TensorList batch_rule(const CrossEntropy& p, Batch& batch) {
  const RequireIndices classes{size_of(batch, 0, p.dim), {.skipped = {true, p.ignore_index}}, /*are_classes=*/true, {}};
  return naming_bad_indices(batch, 1, classes, [&] { return along_next_dim_of_all(p, batch); });
}

TensorList batch_rule(const ScatterAdd& p, Batch& batch) {
  return naming_bad_indices(batch, 1, {p.shape[p.dim], p.rules, false, {}}, [&] {
    batch.add_batch_dim(0);
    batch.add_unit_dim(1);
    return dispatch(ScatterAdd{p.dim + 1, with_dim(p.shape, 0, batch.size), p.rules}, batch.operands);
  });
}

TensorList batch_rule(const Contract& p, Batch& batch) {
  int label = 0;
  while (contains(p.lhs, label) || contains(p.rhs, label)) ++label;
  Contract batched = p;
  if (batch.batched[0]) batched.lhs.insert(batched.lhs.begin(), label);
  if (batch.batched[1]) batched.rhs.insert(batched.rhs.begin(), label);
  batched.result.insert(batched.result.begin(), label);
  return dispatch(batched, batch.operands);
}

}  // namespace lamina::internal
