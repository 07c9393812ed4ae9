#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/float_mode.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/dispatch/kernel_watcher.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <algorithm>
#include <array>
#include <functional>

namespace lamina::internal {
namespace {

TensorList shapes_only(Primitive primitive, std::span<Tensor> operands) {
  TensorList results;
  for (const TensorType& type : result_types(primitive, operands))
    results.push_back(shape_only(type.shape, type.dtype));
  return results;
}

TensorList run_watched(Primitive primitive, std::span<Tensor> operands) {
  const bool had_nan = has_nan(operands);
  TensorList results = run_kernel(primitive, operands);
  if (had_nan || !has_nan(results)) return results;
  fail_anomaly(primitive.is_one_of<CustomRule>() ? given_name(primitive) : nullptr);
}

TensorList call_kernel(Primitive primitive, std::span<Tensor> operands) {
  return primitive.visit([&]<class P>(const P& p) -> TensorList {
    if constexpr (kRunsItself<P>) {
      return evaluate(p, operands);
    } else {
      const StandardFloatMode mode;
      // BLAS multiplies complex matrices as they are.
      if (!std::same_as<P, Contract> && has_complex(operands)) [[unlikely]] {
        const auto direct = Interpreter::stop_capturing();
        if (std::optional<TensorList> results = apply_to_parts(primitive, operands)) return std::move(*results);
      }
      try {
        return backend::kernel(p, operands, shape_rule(p, operands));
      } catch (const std::bad_alloc&) {
        fail(Cause::kResourceExhausted, "out of memory for its workspace.");
      }
    }
  });
}

/// Whether `primitive` takes halves as they are: it moves or converts elements, or runs other primitives.
bool takes_halves(Primitive primitive) {
  if (const auto* put = primitive.get_if<Put>()) return !put->adds;
  return primitive.has_body() || primitive.is_one_of<Reshape, Permute, Expand, Narrow, Gather, Cast, Detach,
                                                     MoveExamples, StandIn, Print, CustomRule, RunStep>();
}

bool takes_complex(Primitive primitive) {
#define LAMINA_IS(id, name) p.function == P::id,
  return primitive.visit([]<class P>(const P& p) {
    if constexpr (std::same_as<P, Unary>)
      return std::ranges::any_of(std::array{LAMINA_COMPLEX_UNARY_FUNCTIONS(LAMINA_IS)}, std::identity());
    if constexpr (std::same_as<P, Binary>)
      return std::ranges::any_of(std::array{LAMINA_COMPLEX_BINARY_FUNCTIONS(LAMINA_IS)}, std::identity());
    return !kIsOneOf<P, Cast, IncompleteGamma, Extremum, ScatterExtremum, ArgExtremum, RunningArgExtremum, Argsort,
                     SearchSorted, Norm, Softmax, LogSumExp, CrossEntropy, Standardize, RowSlope, MaxPool, SumPool>;
  });
#undef LAMINA_IS
}

// No level sees the primitive before this, so rules, graphs and kernels all compute in float32.
TensorList dispatch_widened(Primitive primitive, std::span<Tensor> operands, DType half) {
  for (Tensor& x : operands) {
    if (is_half(x.dtype())) x = apply_primitive(Cast{kFloat32}, x);
  }
  TensorList results = dispatch(primitive, operands);
  for (Tensor& y : results) {
    if (y.dtype() == kFloat32) y = apply_primitive(Cast{half}, std::move(y));
  }
  return results;
}

}  // namespace

TensorList run_kernel(Primitive primitive, std::span<Tensor> operands) {
  if (KernelWatcher::current == nullptr) [[likely]]
    return call_kernel(primitive, operands);
  return KernelWatcher::current->watch(primitive, [&] { return call_kernel(primitive, operands); });
}

TensorList dispatch(Primitive primitive, std::span<Tensor> operands) {
  Interpreter* innermost = Interpreter::capturing();
  bool on_meta = false;
  for (Tensor& operand : operands) {
    if (is_half(operand.dtype()) && !takes_halves(primitive)) [[unlikely]]
      return dispatch_widened(primitive, operands, operand.dtype());
    if (is_complex(operand.dtype()) && !takes_complex(primitive)) [[unlikely]]
      fail_no_arithmetic(operand.dtype());
    if (TensorAccess::impl(operand).form() == Form::kOwned) continue;
    if (const Wrapper* wrapper = live_wrapper(operand)) {
      if (innermost == nullptr || wrapper->interpreter().depth() > innermost->depth())
        innermost = &wrapper->interpreter();
    } else {
      dense(operand).storage().check_unchanged();
      on_meta = on_meta || dense(operand).form() == Form::kShapeOnly;
    }
  }
  if (innermost != nullptr) return innermost->process(primitive, operands);
  // These two can work on the meta device themselves.
  if (on_meta && !primitive.is_one_of<CustomRule, Print>()) return shapes_only(primitive, operands);
  return AnomalyMode::is_on() ? run_watched(primitive, operands) : run_kernel(primitive, operands);
}

Tensors apply_to_all(Primitive primitive, Tensors operands) {
  TensorList results = dispatch(primitive, operands);
  return moved_from(results);
}

TensorList Interpreter::process(Primitive primitive, std::span<Tensor> operands) {
  return dispatch(primitive, operands);
}

}  // namespace lamina::internal
