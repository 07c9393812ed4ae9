#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/transforms/jvp.h>

namespace lamina::internal {
namespace {

void wrap_arguments(const Running<JvpLevel>& level, std::span<const FlatTree> arguments, ArgumentSet differentiated,
                    const FlatTree& tangents) {
  const Call call(level->name());
  size_t next = 0;
  for (int position = 0; position < std::ssize(arguments); ++position) {
    const FlatTree& argument = arguments[position];
    for (size_t leaf = 0; leaf < argument.size(); ++leaf) {
      if (!has_position(differentiated, position)) {
        if (argument[leaf].defined())
          argument[leaf] = level->wrap(argument.usable_leaf(leaf, "argument", position), Tensor());
        continue;
      }
      const Tensor x = differentiable_leaf(argument, leaf, position);
      const Tensor tangent = tangents.usable_leaf(next++, "the tangent");
      if (tangent.shape() != x.shape()) {
        fail(argument.name_leaf(name_of("argument", position), leaf), " has shape ", x.shape(),
             ", but its tangent has ", tangent.shape(), ".");
      }
      argument[leaf] = level->wrap(x, tangent.to(x.dtype()));
    }
  }
}

}  // namespace

TensorList run_jvp(const char* name, std::span<const FlatTree> arguments, ArgumentSet differentiated,
                   const FlatTree& tangents, absl::FunctionRef<ResultTrees()> body) {
  const Running<JvpLevel> level(name);
  wrap_arguments(level, arguments, differentiated, tangents);
  const ResultTrees result = body();

  const Call call(name);
  TensorList result_tangents;
  for (size_t leaf = 0; leaf < result.value.size(); ++leaf) {
    auto [value, tangent] = level->unwrap(result.value.usable_leaf(leaf, "the result"));
    result_tangents.push_back(tangent.defined() ? std::move(tangent) : zeros_like(value));
    result.value[leaf] = std::move(value);
  }
  for (size_t leaf = 0; leaf < result.aux.size(); ++leaf) {
    result.aux[leaf] = level->unwrap(result.aux.usable_leaf(leaf, "the aux result")).value;
  }
  return result_tangents;
}

}  // namespace lamina::internal
