#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/io/types.h>

#include <concepts>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace lamina {

namespace internal::exported {
struct Model;
}

struct ExportedOptions {
  /// The most memory that the weights may take.
  uint64_t max_bytes = LoadOptions().max_bytes;
  /// Whether float16 and bfloat16 become float32, in the weights and in the graph.
  bool widen = true;
  /// Whether weights are mapped from the file, as with `LoadOptions`.
  bool map = false;
};

/// A model from PyTorch, as a function of its parameters and inputs. It works under every transform, can be called from
/// many threads at once, and is cheap to copy.
class ExportedModel {
 public:
  using Named = std::map<std::string, Tensor>;

  /// The file's values, under the names of `named_parameters()`, so a tied weight is there once.
  Named parameters() const;
  Named buffers() const;

  /// The tensors that `forward` takes and gives, in their order. One inside a tuple or dict is named by its path.
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;

  /// Tensors on the meta device, with the shapes and dtypes of the inputs that the model was exported with.
  Named example_inputs() const;

  /// The one output. `params` can hold any of the parameters and buffers, and the rest keep the file's values.
  template <std::convertible_to<Tensor>... Inputs>
  Tensor operator()(const Named& params, const Inputs&... inputs) const {
    return (*this)(params, by_name({inputs...}));
  }
  Tensor operator()(const Named& params, const Named& inputs) const;

  /// All outputs, by name.
  template <std::convertible_to<Tensor>... Inputs>
  Named outputs(const Named& params, const Inputs&... inputs) const {
    return outputs(params, by_name({inputs...}));
  }
  Named outputs(const Named& params, const Named& inputs) const;

  // A move copies, so that one which has been moved from still works.
  ExportedModel(const ExportedModel&) = default;
  ExportedModel(ExportedModel&& other) noexcept : model_(other.model_) {}  // NOLINT(performance-move-constructor-init)
  ExportedModel& operator=(const ExportedModel&) = default;
  ~ExportedModel() = default;

 private:
  friend ExportedModel load_exported(const std::string& path, const ExportedOptions& options);

  explicit ExportedModel(std::shared_ptr<const internal::exported::Model> model) : model_(std::move(model)) {}

  Named by_name(const std::vector<Tensor>& inputs) const;

  std::shared_ptr<const internal::exported::Model> model_;
};

/// Reads what `torch.export.save` wrote. It runs no pickle. If lamina lacks any of the model's operations, the error
/// names them all.
ExportedModel load_exported(const std::string& path, const ExportedOptions& options = {});

}  // namespace lamina
