#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/bodies/scan_steps.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

/// A scan in forward mode, in which the carries that have tangents stay the same.
Pushed forward_steadily(const Scan& p, Tensors operands, Tensors tangents) {
  const Flags moving =
      closed_over_steps(defined_among(tangents), p.carries, [&](const Flags& now) { return pushed(*p.body, now).has; });
  const Flags carried = sublist(moving, 0, p.carries);
  const Derived joint = pushed(*p.body, moving, carried);
  tangents = with_zeros(std::move(tangents), operands, carried);
  const Scan all{joint.body, p.carries + count_of(carried),
                 p.sequences + count_of(sublist(moving, p.carries, p.sequences)), p.length, p.reverse};
  return separated(apply_to_all(all, interleaved(std::move(operands), std::move(tangents))), joint.has);
}

/// The results of a scan, from those of its parts in the order in which they ran.
Pushed joined_parts(const Scan& p, std::vector<Pushed> parts) {
  Pushed whole = parts.back();
  if (p.reverse) std::ranges::reverse(parts);
  for (size_t i = p.carries; parts.size() > 1 && i < whole.values.size(); ++i) {
    const bool moves = std::ranges::any_of(parts, [&](const Pushed& part) { return part.tangents[i].defined(); });
    Pushed pieces;
    for (const Pushed& part : parts) {
      pieces.values.push_back(part.values[i]);
      if (moves) pieces.tangents.push_back(zeros_if_undefined(part.tangents[i], type_of(part.values[i])));
    }
    whole.values[i] = cat(pieces.values);
    whole.tangents[i] = moves ? cat(pieces.tangents) : Tensor();
  }
  return whole;
}

}  // namespace

TensorList batch_rule(const Scan& p, Batch& batch) {
  const auto mapping_of = [&](const Flags& batched) { return mapping_for(*p.body, batch.examples, batched); };
  const Flags batched = closed_over_steps(batch.batched_from(0), p.carries,
                                          [&](const Flags& now) { return mapped(*p.body, mapping_of(now)).has; });
  const Mapping mapping = mapping_of(batched);
  const Derived all = mapped(*p.body, mapping, sublist(batched, 0, p.carries));
  for (int i = 0; i < p.carries + p.sequences; ++i) {
    if (!batched[i]) continue;
    if (i < p.carries) {
      batch.add_batch_dim(i);
    } else {
      batch.operands[i] = transpose(batch.operands[i], 0, 1);  // A sequence must lead with its steps.
    }
  }
  Tensors results = apply_to_all(Scan{all.body, p.carries, p.sequences, p.length, p.reverse},
                                 mapping.with_numbers(moved_from(batch.operands), batch.examples));
  for (size_t i = p.carries; i < results.size(); ++i) {
    if (all.has[i]) results[i] = transpose(results[i], 0, 1);
  }
  batch.batched_results = all.has;
  return to_list(std::move(results));
}

Pushed forward_rule(const Scan& p, Tensors operands, Tensors tangents) {
  RemainingSteps left{{0, p.length}};
  std::vector<Pushed> parts;
  for (int peeled = 0; peeled < p.carries && left.range.length > 0; ++peeled) {
    const Flags moving = defined_among(tangents);
    if (sublist(pushed(*p.body, moving).has, 0, p.carries) == sublist(moving, 0, p.carries)) break;
    const auto one_row = [row = left.take(!p.reverse)](const Tensor& x) { return select(x, 0, row); };
    Pushed& part = parts.emplace_back(
        forward_rule(Jit{p.body}, with_sequences(p, operands, one_row), with_sequences(p, tangents, one_row)));
    std::copy_n(part.values.begin(), p.carries, operands.begin());
    std::copy_n(part.tangents.begin(), p.carries, tangents.begin());
    for (size_t i = p.carries; i < part.values.size(); ++i) {
      part.values[i] = unsqueeze(part.values[i], 0);
      if (part.tangents[i].defined()) part.tangents[i] = unsqueeze(part.tangents[i], 0);
    }
  }
  if (left.range.length > 0 || parts.empty()) {
    Scan rest = p;
    rest.length = left.range.length;
    const auto rows = [&](const Tensor& x) { return steps_of(x, left.range); };
    parts.push_back(forward_steadily(rest, with_sequences(p, std::move(operands), rows),
                                     with_sequences(p, std::move(tangents), rows)));
  }
  return joined_parts(p, std::move(parts));
}

SeriesList jet_rule(const Scan& p, const SeriesList& operands, int order) {
  const Flags moving = closed_over_steps(flags_of(operands, &Series::moves), p.carries,
                                         [&](const Flags& flags) { return expanded(*p.body, flags, order).has; });
  const Flags carried = sublist(moving, 0, p.carries);
  const Derived joint = expanded(*p.body, moving, order, carried);
  const Scan all{joint.body, p.carries + order * count_of(carried),
                 p.sequences + order * count_of(sublist(moving, p.carries, p.sequences)), p.length, p.reverse};
  return unpacked(apply_to_all(all, packed(operands, moving, order)), joint.has, order);
}

}  // namespace lamina::internal
