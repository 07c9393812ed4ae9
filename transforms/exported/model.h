#pragma once

#include <lamina/tensor/schema/value.h>
#include <lamina/transforms/exported/operations.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

// A model as it has been read: its weights, and ATen's operations on numbered slots.
namespace lamina::internal::exported {

inline constexpr int kNoSlot = -1;

/// A constant, the value in a slot, or a list of such.
struct Source {
  schema::Value constant{};
  int slot = kNoSlot;
  std::optional<std::vector<Source>> items{};
};

struct Block;

struct Statement {
  struct Input {
    std::string name;
    Source source;
  };

  struct Output {
    int slot = kNoSlot;
    /// What PyTorch found, unless it is dynamic.
    std::optional<Shape> shape{};
    DType dtype = kFloat32;
  };

  enum class Effect : uint8_t {
    kNone,
    kViews,   ///< Its outputs share the memory of its first input.
    kWrites,  ///< Its result goes into its first input, which is also its output.
  };

  std::string name;    ///< Such as "linear_3".
  std::string target;  ///< Such as "aten.linear.default".
  /// It is null for `torch.cond`, whose inputs are the predicate and a list of operands.
  const Operation* operation = nullptr;
  std::vector<Block> branches;
  std::vector<Input> inputs{};
  std::vector<Output> outputs{};
  Effect effect = Effect::kNone;
  bool has_no_grad = false;
};

struct Block {
  int slot_count = 0;
  std::vector<int> inputs;
  std::vector<Statement> statements;
  std::vector<Source> outputs;
};

/// A size that is fixed, or that follows from the sizes of the inputs.
struct Size {
  int64_t in_example;
  std::string formula{};  ///< As SymPy writes it, if it is dynamic.
};

struct Model {
  struct Weight {
    std::string name;
    Tensor value;
    enum Kind : uint8_t { kParameter, kBuffer, kConstant } kind;
  };

  struct Input {
    std::string name;
    DType dtype;
    std::vector<Size> sizes;
  };

  /// Where the block gets each of its inputs: from a weight, from one of the user's, or from neither, if the export has
  /// made a constant of it.
  struct Binding {
    std::optional<size_t> weight{};
    std::optional<size_t> input{};
  };

  struct Range {
    int64_t lowest;
    int64_t highest;
  };

  Block block;
  std::vector<Binding> bindings;
  std::vector<Weight> weights;
  std::map<std::string, size_t> weight_numbers;  ///< Without constants, and without the later names of a tied weight.
  std::map<std::string, std::string> tied_names;
  std::vector<Input> inputs;
  std::vector<std::string> output_names;  ///< For each of the block's outputs.
  std::map<std::string, Range> ranges;
  std::vector<std::string> guards;  ///< Conditions on the inputs' sizes, in Python.
};

}  // namespace lamina::internal::exported
