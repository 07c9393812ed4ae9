#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/transforms/compiler/codegen/emit.h>
#include <lamina/transforms/compiler/codegen/formulas.h>
#include <lamina/transforms/compiler/codegen/loop_plan.h>
#include <lamina/transforms/compiler/codegen/work.h>

#include <algorithm>
#include <limits>
#include <vector>

namespace lamina::internal::codegen {
namespace {

/// One element of a result that the loop reduces.
struct Total {
  Binary::Function function;
  Symbol identity;
  bool is_of_products;
};

Total total_for(Builder& code, const Node& node, DType dtype) {
  const auto* extremum = node.primitive.get_if<Extremum>();
  const bool is_of_products = node.primitive.is_one_of<Contract>();
  if (extremum == nullptr) return {Binary::kAdd, code.number(is_of_products ? 0.0 : -0.0, dtype), is_of_products};
  return with_type(dtype, [&]<class T> {
    using Limits = std::numeric_limits<T>;
    const T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const T lowest = Limits::has_infinity ? static_cast<T>(-1.0 * highest) : Limits::lowest();
    const T identity = extremum->function == Binary::kMaximum ? lowest : highest;
    return Total{extremum->function, code.constant(reinterpret_cast<const std::byte*>(&identity), dtype), false};
  });
}

/// `total` + `term`. If that is one product, this takes one instruction for both.
Symbol plus_product(Symbol total, Symbol term) {
  const Routine::Instruction made = term.code->instruction(term);
  const auto operand = [&](int i) { return Symbol{term.code, made.operands[i]}; };
  const bool is_product =
      made.kind == Routine::kMultiplyAdd
          ? operand(2).known() == 0
          : made.kind == Routine::kCompute && made.opcode == Opcode{Opcode::kBinary, made.dtype, Binary::kMul};
  return is_product && is_floating_point(made.dtype) ? term.code->multiply_add(operand(0), operand(1), total)
                                                     : total + term;
}

class LoopEmitter {
 public:
  LoopEmitter(const Context& at, const Graph& graph, const Task& loop, Arrays inputs, const Destinations& destinations)
      : at_(at),
        inner_(at),
        code_(at.code()),
        loop_(loop),
        size_(loop.axes[0].size),
        body_(body_of(graph, loop, 1)),
        inputs_(std::move(inputs)) {
    const auto is_summed_in_memory = [&](const Task::Output& output) {
      return output.reduction != nullptr && graph.numel(output.source.first) > at.limit;
    };
    if (std::ranges::none_of(loop.outputs, is_summed_in_memory))
      plan_ = plan_loop(at, loop, body_, inputs_, destinations);
    if (plan_.tile > 1) body_ = body_of(graph, loop, plan_.tile);
    inner_.limit *= plan_.tile;
    inner_.lanes *= plan_.lanes;
    inner_.is_in_part = at.is_in_part || plan_.parts > 1;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const int dim = loop.inputs[i].second;
      if (dim != Axis::kShared && inputs_[i].strides[dim] != 0) inputs_[i] = in_memory(at, inputs_[i], vector_dim(dim));
    }
    for (size_t i = 0; i < loop.outputs.size(); ++i) {
      const auto [value, dim] = loop.outputs[i].source;
      const TensorType& type = graph.types[value];
      if (is_summed_in_memory(loop.outputs[i])) {
        copy(at, results_.emplace_back(allocate(at, type)),
             array_of({{}, type.dtype}, {code_.number(-0.0, type.dtype)}));
      } else if (const Node* reduction = loop.outputs[i].reduction) {
        totals_.resize(totals_.size() + graph.numel(value), total_for(code_, *reduction, type.dtype));
        results_.push_back(writable(at, type, /*is_unrolled=*/true));
      } else {
        results_.push_back(destinations[i] ? *destinations[i] : allocate(at, type, vector_dim(dim)));
      }
    }
  }

  Arrays run() && {
    const int64_t blocks = backend::ceil_div(size_, plan_.block_size());
    const Symbols totals =
        plan_.parts > 1 ? on_threads(blocks) : over_lanes(code_.integer(0), code_.integer(blocks), blocks);
    auto next = totals.begin();
    for (const Array& result : results_) {
      for (Symbol& element : result.is_in_memory() ? std::span<Symbol>() : result.elements->symbols) element = *next++;
      seal(at_, result);
    }
    return std::move(results_);
  }

 private:
  std::optional<int> vector_dim(int dim) const {
    return plan_.lanes > 1 && dim != Axis::kShared ? std::optional(dim) : std::nullopt;
  }

  Symbols on_threads(int64_t blocks) {
    Arrays partial;
    for (const Total& total : totals_) partial.push_back(allocate(at_, {{plan_.parts}, total.identity.dtype()}));
    code_.in_parts(plan_.parts, [&](Symbol part) {
      // The last part gets a largest share, and so both blocks that overlap.
      const auto bound = [&](Symbol number) {
        return binary(Binary::kTruncDivide, number * code_.integer(blocks), code_.integer(plan_.parts));
      };
      const Symbols own = over_lanes(bound(part), bound(part + 1), backend::ceil_div(blocks, plan_.parts));
      for (size_t i = 0; i < own.size(); ++i) write(at_, partial[i], {&part, 1}, own[i]);
    });
    Symbols totals;
    for (size_t i = 0; i < partial.size(); ++i) {
      Symbol& total = totals.emplace_back(totals_[i].identity);
      for (const Symbol term : read_all(at_, partial[i])) total = binary(totals_[i].function, total, term);
    }
    return totals;
  }

  Symbols over_lanes(Symbol begin, Symbol end, int64_t count) {
    Symbols totals = over_blocks(begin, end, count);
    for (size_t i = 0; plan_.lanes > 1 && i < totals.size(); ++i)
      totals[i] = across_lanes(totals_[i].function, totals[i]);
    return totals;
  }

  /// Takes at most `count` blocks, and gives their totals. Long sums go by stretches, so that they do not drift.
  Symbols over_blocks(Symbol begin, Symbol end, int64_t count) {
    const auto can_drift = [](const Total& total) {
      return total.function == Binary::kAdd && is_floating_point(total.identity.dtype());
    };
    int64_t stretch = 1;
    while (std::ranges::any_of(totals_, can_drift) && count > 2 * kMostPlainTerms * stretch) stretch *= kMostPlainTerms;
    Symbols running;
    for (const Total& total : totals_)
      code_.set(running.emplace_back(code_.variable(total.identity.dtype(), inner_.lanes)), total.identity);
    const Builder::Range range{begin, end, backend::ceil_div(count, stretch), stretch};
    code_.repeat(
        range, stretch > 1 ? absl::StrCat("for stretches of ", stretch, " blocks") : title(), [&](Symbol block) {
          const Symbols terms = stretch > 1 ? over_blocks(block, smaller(block + code_.integer(stretch), end), stretch)
                                            : one_block(block);
          for (size_t i = 0; i < terms.size(); ++i) {
            const Symbol before = code_.get(running[i]);
            code_.set(running[i], totals_[i].is_of_products ? plus_product(before, terms[i])
                                                            : binary(totals_[i].function, before, terms[i]));
          }
        });
    for (Symbol& total : running) total = code_.get(total);
    return running;
  }

  std::string title() const {
    if (plan_.block_size() == 1) return absl::StrCat("for each of ", size_);
    return absl::StrCat("for each of ", size_, ", ", plan_.block_size(), plan_.lanes > 1 ? " lanes" : " unrolled",
                        " at a time");
  }

  Array part_of(const Array& x, int dim, Symbol start) const {
    if (dim == Axis::kShared) return x;
    return plan_.lanes > 1 ? slice_by_lane(x, dim, start, plan_.lanes) : slice(x, dim, start, plan_.tile);
  }

  /// Brings the lanes of a large input together, if it will be read many times.
  Array packed(const Array& x) const {
    constexpr double kFewestReads = 4;
    const bool is_scattered = plan_.lanes > 1 && x.lanes > 1 && x.lane_stride != 1;
    if (!is_scattered || x.numel() <= at_.limit || work_of(body_) < kFewestReads * static_cast<double>(x.numel()))
      return x;
    Array together = allocate(inner_, {x.shape, x.dtype});
    copy(inner_, together, x);
    seal(inner_, together);
    return together;
  }

  /// Gives its terms of the totals.
  Symbols one_block(Symbol block) {
    const bool overlaps = size_ % plan_.block_size() != 0;
    const Symbol first_new = block * code_.integer(plan_.block_size());
    const Symbol start = overlaps ? smaller(first_new, code_.integer(size_ - plan_.block_size())) : first_new;
    Arrays inputs;
    for (size_t i = 0; i < inputs_.size(); ++i)
      inputs.push_back(packed(part_of(inputs_[i], loop_.inputs[i].second, start)));
    Destinations destinations;
    for (size_t i = 0; i < results_.size(); ++i) {
      const int dim = loop_.outputs[i].source.second;
      destinations.push_back(dim == Axis::kShared ? std::nullopt : std::optional(part_of(results_[i], dim, start)));
    }
    const Arrays outputs = emit_graph(inner_, body_, std::move(inputs), destinations);

    Symbols terms;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (results_[i].is_in_memory()) {
        copy(inner_, destinations[i].value_or(results_[i]), outputs[i], /*adds=*/loop_.outputs[i].reduction != nullptr);
        continue;
      }
      for (const Symbol term : read_all(inner_, outputs[i])) {
        const Symbol identity = totals_[terms.size()].identity;
        terms.push_back(overlaps ? where(code_.lane_numbers(plan_.lanes) < first_new - start, identity, term) : term);
      }
    }
    return terms;
  }

  const Context& at_;
  Context inner_;
  Builder& code_;
  const Task& loop_;
  int64_t size_;
  Graph body_;
  LoopPlan plan_;
  Arrays inputs_;
  Arrays results_;
  std::vector<Total> totals_;
};

}  // namespace

Arrays emit_loop(const Context& at, const Graph& graph, const Task& loop, Arrays inputs,
                 const Destinations& destinations) {
  const ScopedValue exact(at.code().drops_zeros, false);
  return LoopEmitter(at, graph, loop, std::move(inputs), destinations).run();
}

}  // namespace lamina::internal::codegen
