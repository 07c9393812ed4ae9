#include <absl/strings/str_join.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/transforms/exported/archive.h>
#include <lamina/transforms/exported/exported_model.h>
#include <lamina/transforms/exported/interpreter.h>
#include <lamina/transforms/exported/sizes.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace lamina {
namespace {

using internal::fail;
using internal::exported::Model;
using internal::io::in_quotes;

constexpr const char* kModelCall = "ExportedModel";

std::string listed(const std::vector<std::string>& names) {
  return absl::StrJoin(names, ", ", [](std::string* out, const std::string& name) { *out += in_quotes(name); });
}

ExportedModel::Named weights_of(const Model& model, Model::Weight::Kind kind) {
  ExportedModel::Named named;
  for (const Model::Weight& weight : model.weights) {
    if (weight.kind == kind) named.emplace(weight.name, weight.value);
  }
  return named;
}

/// The file's weights, with `params` in the place of their namesakes.
std::vector<Tensor> weights_with(const Model& model, const ExportedModel::Named& params) {
  std::vector<Tensor> weights;
  weights.reserve(model.weights.size());
  for (const Model::Weight& weight : model.weights) weights.push_back(weight.value);
  for (const auto& [name, value] : params) {
    if (const auto tied = model.tied_names.find(name); tied != model.tied_names.end())
      fail(in_quotes(name), " is tied to ", in_quotes(tied->second), ". Pass it once, under that name.");
    const auto found = model.weight_numbers.find(name);
    if (found == model.weight_numbers.end())
      fail("the model has no parameter or buffer named ", in_quotes(name), ". See its parameters().");
    Tensor& weight = weights[found->second];
    if (!value.defined()) fail(in_quotes(name), " is an undefined tensor. Leave it out to use the file's value.");
    if (value.shape() != weight.shape() || internal::kind_of(value.dtype()) != internal::kind_of(weight.dtype()))
      fail(in_quotes(name), " is ", value.dtype(), " of shape ", value.shape(), ", but the model's is ", weight.dtype(),
           " of shape ", weight.shape(), ".");
    weight = value;
  }
  return weights;
}

}  // namespace

ExportedModel::Named ExportedModel::parameters() const { return weights_of(*model_, Model::Weight::kParameter); }
ExportedModel::Named ExportedModel::buffers() const { return weights_of(*model_, Model::Weight::kBuffer); }
std::vector<std::string> ExportedModel::output_names() const { return model_->output_names; }

std::vector<std::string> ExportedModel::input_names() const {
  std::vector<std::string> names(model_->inputs.size());
  std::ranges::transform(model_->inputs, names.begin(), &Model::Input::name);
  return names;
}

ExportedModel::Named ExportedModel::example_inputs() const {
  Named named;
  for (const Model::Input& input : model_->inputs) {
    Shape shape;
    for (const auto& size : input.sizes) shape.push_back(size.in_example);
    named.emplace(input.name, internal::shape_only(shape, input.dtype));
  }
  return named;
}

ExportedModel::Named ExportedModel::by_name(const std::vector<Tensor>& inputs) const {
  const internal::Call call(kModelCall);
  if (inputs.size() != model_->inputs.size())
    fail("got ", inputs.size(), " inputs, but the model takes these: ", listed(input_names()), ".");
  Named named;
  for (size_t i = 0; i < inputs.size(); ++i) named.emplace(model_->inputs[i].name, inputs[i]);
  return named;
}

Tensor ExportedModel::operator()(const Named& params, const Named& inputs) const {
  const internal::Call call(kModelCall);
  if (model_->output_names.size() != 1)
    fail("the model gives ", model_->output_names.size(), " tensors. Call outputs(...), and pick from ",
         listed(output_names()), ".");
  return outputs(params, inputs).begin()->second;
}

ExportedModel::Named ExportedModel::outputs(const Named& params, const Named& inputs) const {
  const internal::Call call(kModelCall);
  std::vector<Tensor> in_order;
  for (const Model::Input& input : model_->inputs) {
    const auto found = inputs.find(input.name);
    if (found == inputs.end() || !found->second.defined() || inputs.size() != model_->inputs.size())
      fail("the model takes just these inputs: ", listed(input_names()), ".");
    in_order.push_back(found->second);
  }
  check_inputs(*model_, in_order);
  const std::vector<Tensor> weights = weights_with(*model_, params);
  std::vector<schema::Value> operands;
  operands.reserve(model_->bindings.size());
  for (const auto& [weight, input] : model_->bindings)
    operands.push_back(weight ? weights[*weight] : input ? in_order[*input] : schema::Value());
  Named results;
  for (size_t i = 0; const schema::Value& result : interpret(model_->block, std::move(operands)))
    results.emplace(model_->output_names[i++], result.as_tensor());
  return results;
}

ExportedModel load_exported(const std::string& path, const ExportedOptions& options) {
  return ExportedModel(internal::io::file_call("load_exported", path, [&] {
    const LoadOptions loading{.max_bytes = options.max_bytes, .widen = options.widen, .map = options.map};
    return std::make_shared<const Model>(internal::exported::read_archive(path, loading));
  }));
}

}  // namespace lamina
