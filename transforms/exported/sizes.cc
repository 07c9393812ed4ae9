#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/transforms/exported/formula.h>
#include <lamina/transforms/exported/sizes.h>

#include <optional>
#include <string>

namespace lamina::internal::exported {
namespace {

/// Such as "[s0, 3]".
std::string pattern_of(const Model::Input& input) {
  const auto add_size = [](std::string* out, const Size& size) {
    *out +=
        size.formula.empty() ? absl::StrCat(size.in_example) : io::excerpt(symbol_in(size.formula).value_or("dynamic"));
  };
  return absl::StrCat("[", absl::StrJoin(input.sizes, ", ", add_size), "]");
}

[[noreturn]] void fail_shape(const Model::Input& input, const Tensor& x, const std::string& more = "") {
  fail("the input ", io::in_quotes(input.name), " has shape ", x.shape(), ", but the model was exported for ",
       pattern_of(input), more, ". Use vmap for a batch, or export it with dynamic_shapes.");
}

}  // namespace

void check_inputs(const Model& model, const std::vector<Tensor>& inputs) {
  Sizes known;
  bool is_like_example = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Model::Input& input = model.inputs[i];
    const Tensor& x = inputs[i];
    if (kind_of(x.dtype()) != kind_of(input.dtype))
      fail("the input ", io::in_quotes(input.name), " is ", x.dtype(), ", but the model takes ", input.dtype, ".");
    if (x.dim() != std::ssize(input.sizes)) fail_shape(input, x);
    for (int dim = 0; dim < x.dim(); ++dim) {
      const int64_t size = known[absl::StrCat(input.name, ".", dim)] = x.size(dim);
      is_like_example = is_like_example && size == input.sizes[dim].in_example;
      const std::optional<std::string> symbol = symbol_in(input.sizes[dim].formula);
      if (!symbol) continue;
      known.try_emplace(*symbol, size);
      const auto range = model.ranges.find(*symbol);
      if (range == model.ranges.end()) continue;
      const auto [lowest, highest] = range->second;
      // PyTorch raises every lower limit to 2, and then accepts 0 and 1 as well.
      if (size > highest || (lowest > 2 && size < lowest))
        fail_shape(input, x, absl::StrCat(", with ", io::excerpt(*symbol), " from ", lowest, " to ", highest));
    }
  }
  if (is_like_example) return;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int dim = 0; const Size& size : model.inputs[i].sizes) {
      const std::optional<Value> expected =
          size.formula.empty() ? size.in_example : evaluate_formula(size.formula, known);
      if (expected && expected->as_scalar().as<int64_t>() != inputs[i].size(dim))
        fail_shape(model.inputs[i], inputs[i],
                   size.formula.empty() ? "" : ", where the other sizes call for " + to_string(*expected));
      ++dim;
    }
  }
  for (const std::string& guard : model.guards) {
    const std::optional<Value> holds = evaluate_formula(guard, known);
    if (!holds)
      fail("cannot tell whether these sizes meet the export's condition ", io::in_quotes(guard),
           ". Export the model for them.");
    if (holds->as_scalar().as<double>() == 0)
      fail("the model was exported only for sizes with ", io::in_quotes(guard), ".");
  }
}

}  // namespace lamina::internal::exported
