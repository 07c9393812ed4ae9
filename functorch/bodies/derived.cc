#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/levels/jet_level.h>
#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/functorch/taylor/series.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/zero_policy.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <absl/functional/function_ref.h>
#include <functional>
#include <span>
#include <utility>

namespace lamina::internal {
namespace {

/// `make(forced)`, but without staging it again if the results that are `forced` need no forcing.
Derived forcing(const Flags& forced, absl::FunctionRef<Derived(const Flags&)> make) {
  Derived natural = make({});
  return united(natural.has, forced) == natural.has ? natural : make(forced);
}

}  // namespace

Subgraph rearrange(const Program& body, std::span<const TensorType> types, StagedFunction f) {
  return stage_closed({.name = "jit", .compiler = body.compiler()}, types, f);
}

Graph stage_derivative(const Program& body, std::span<const TensorType> types, StagedFunction f) {
  const bool zeros_are_strong = Interpreter::zeros_are_strong();
  const auto under_policy = [&](Tensors inputs) {
    const ZeroPolicy policy(zeros_are_strong);
    return f(std::move(inputs));
  };
  return stage({.name = "jit", .is_isolated = true, .compiler = body.compiler()}, types, under_policy).graph;
}

Derived pushed(const Program& body, const Flags& moving, const Flags& forced) {
  return forcing(forced, [&](const Flags& needed) {
    return body.memo().get(key_of("pushed", moving, needed, Interpreter::zeros_are_strong()), [&] {
      const ResultTypes types = packed_types(body.input_types(), moving, /*order=*/1);
      Derived derived;
      Graph graph = stage_derivative(body, types, [&](Tensors inputs) {
        auto [values, tangents] = separated(std::move(inputs), moving);
        Pushed results = push_through(std::bind_front(&Program::replay, &body), std::move(values), tangents);
        results.tangents = with_zeros(std::move(results.tangents), results.values, needed);
        derived.has = defined_among(results.tangents);
        return interleaved(std::move(results.values), std::move(results.tangents));
      });
      remove_dead_nodes(graph);
      derived.body = body.sibling(std::move(graph));
      return derived;
    });
  });
}

Derived expanded(const Program& body, const Flags& moving, int order, const Flags& forced) {
  return forcing(forced, [&](const Flags& needed) {
    return body.memo().get(key_of("expanded", moving, order, needed, Interpreter::zeros_are_strong()), [&] {
      const ResultTypes types = packed_types(body.input_types(), moving, order);
      Derived derived;
      Graph graph = stage_derivative(body, types, [&](const Tensors& inputs) {
        const SeriesList results =
            expand_through(std::bind_front(&Program::replay, &body), unpacked(inputs, moving, order), order);
        derived.has = united(flags_of(results, &Series::moves), needed);
        return packed(results, derived.has, order);
      });
      remove_dead_nodes(graph);
      derived.body = body.sibling(std::move(graph));
      return derived;
    });
  });
}

Derived pulled(const Program& body, const Flags& wanted, const Flags& seeded, const Flags& forced) {
  return forcing(forced, [&](const Flags& needed) {
    return body.memo().get(key_of("pulled", wanted, seeded, needed, Interpreter::zeros_are_strong()), [&] {
      const Program again(silenced(body.graph()));
      Derived derived;
      size_t first_backward = 0;
      const auto f = [&](const Tensors& inputs) {
        const Tensors values = sublist(inputs, 0, wanted.size());
        ReversePass pass;
        pass.record(std::bind_front(&Program::replay, &again), values, wanted);
        first_backward = Stager::current()->node_count();
        Tensors gradients =
            by_operand(std::move(pass).pull(spread_out(sublist(inputs, wanted.size()), seeded)), wanted);
        gradients = with_zeros(std::move(gradients), values, needed);
        derived.has = defined_among(gradients);
        return chosen(gradients, derived.has);
      };
      Graph graph = stage_derivative(body, concatenated(body.input_types(), chosen(body.output_types(), seeded)), f);
      prune(graph, first_backward);
      derived.body = body.sibling(std::move(graph));
      return derived;
    });
  });
}

Derived mapped(const Program& body, const Mapping& mapping, const Flags& forced) {
  return forcing(forced, [&](const Flags& needed) {
    return body.memo().get(key_of("mapped", mapping.key(), needed), [&] {
      Derived derived;
      const auto on_batch = [&](VmapLevel& level, Tensors inputs) {
        Tensors results = body.replay(std::move(inputs));
        derived.has =
            united(flags_of(results, [&](const Tensor& y) { return level.unwrap(y).batch_dim.has_value(); }), needed);
        for (size_t i = 0; i < results.size(); ++i) {
          if (derived.has[i]) results[i] = level.stacked(std::move(results[i]));
        }
        return results;
      };
      derived.body = rearrange(body, mapping.operand_types(body.input_types()),
                               [&](Tensors inputs) { return mapping.run(std::move(inputs), on_batch); });
      return derived;
    });
  });
}

Subgraph masked(const Program& body, const Mapping& mapping) {
  return body.memo().get(key_of("masked", mapping.key()), [&] {
    const ResultTypes types =
        concatenated(ResultTypes{TensorType{{mapping.size()}, kBool}}, mapping.operand_types(body.input_types()));
    return rearrange(body, types, [&](const Tensors& inputs) {
      const Tensor& active = inputs[0];
      Tensors operands = sublist(inputs, 1);
      for (size_t i = 0; i < operands.size(); ++i) {
        if (i < mapping.batched().size() && !mapping.batched()[i]) continue;
        Tensor& x = operands[i];
        x = where(along_dim(active, 0, x.dim()), x, apply_primitive(StandIn{}, x, active));
      }
      return mapping.call(std::bind_front(&Program::replay, &body), std::move(operands));
    });
  });
}

Subgraph zeros_for(const Program& body) {
  return body.memo().get("zeros", [&] {
    return rearrange(body, body.input_types(), [&](const Tensors& /*inputs*/) {
      Tensors results;
      for (const TensorType& type : body.output_types()) results.push_back(zeros_if_undefined({}, type));
      return results;
    });
  });
}

Subgraph identity_on(const Program& body, int count) {
  return body.memo().get(key_of("identity", count), [&] {
    return rearrange(body, body.input_types(), [&](const Tensors& inputs) { return sublist(inputs, 0, count); });
  });
}

Flags closed_over_steps(Flags flags, int carries, absl::FunctionRef<Flags(const Flags&)> next) {
  for (;;) {
    Flags more = united(flags, sublist(next(flags), 0, carries));
    if (more == flags) return flags;
    flags = std::move(more);
  }
}

}  // namespace lamina::internal
