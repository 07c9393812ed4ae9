#pragma once

#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <absl/functional/function_ref.h>
#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal {

/// A graph that has been optimised.
class Executable {
 public:
  virtual ~Executable() = default;

  virtual const Graph& graph() const = 0;
  virtual Tensors run(Tensors inputs) const = 0;
};

/// What a program is to the code that runs it.
enum class Scope : uint8_t {
  kWhole,  ///< A function that a user called.
  kPart,   ///< The body of a branch or loop, whose results go on into work that it cannot see.
};

class Compiler {
 public:
  virtual std::unique_ptr<const Executable> optimize(const Program& program, Scope scope) const = 0;

  /// Whether it is better to optimise `callee` as part of its caller than to leave it to its own compiler.
  virtual bool inlines(const Program& callee) const = 0;

 protected:
  ~Compiler() = default;
};

/// Things that are made when they are first asked for. Any thread may ask, and the least recently used are dropped.
class Memo {
 public:
  /// All that use one `key` must make one type.
  template <class Make>
  auto get(const std::string& key, const Make& make) const {
    using Value = decltype(make());
    return *static_cast<const Value*>(find(key, [&] { return std::make_shared<const Value>(make()); }).get());
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<const void>>;

  std::shared_ptr<const void> find(const std::string& key, absl::FunctionRef<std::shared_ptr<const void>()> make) const;

  mutable std::list<Entry> entries_;  // The most recently used first.
};

/// A key for a `Memo`, from a name and any numbers and flags.
template <class... Parts>
std::string key_of(std::string name, const Parts&... parts) {
  const auto append = [&]<class T>(const T& part) {
    if constexpr (std::is_scalar_v<T>) {
      append_bytes(part, name);
    } else {
      append_bytes(part.size(), name);
      for (const typename T::value_type item : part) append_bytes(item, name);
    }
  };
  (append(parts), ...);
  return name;
}

/// A graph that no longer changes, and is ready to run. Each value is handed over at its last use, so its memory is
/// reused or freed there. It keeps what is derived from it: its optimised form, and its transforms.
class Program {
 public:
  /// Without a compiler it is never optimised.
  explicit Program(Graph graph, const Compiler* compiler = nullptr);

  const Graph& graph() const { return graph_; }
  const Compiler* compiler() const { return compiler_; }
  const Memo& memo() const { return memo_; }
  ResultTypes input_types() const { return graph_.types_of(graph_.inputs); }
  ResultTypes output_types() const { return graph_.types_of(graph_.outputs); }

  /// Whether any of its nodes can fail, has an effect, or either. See effects.h.
  bool can_fail() const { return can_fail_; }
  bool has_effect() const { return has_effect_; }
  bool is_observable() const { return can_fail_ || has_effect_; }

  /// Applies the nodes under whatever transforms are running. Any tensors after the graph's inputs are ignored.
  Tensors replay(Tensors inputs) const;

  /// The same, with another way to apply a node to its operands.
  Tensors interpret(Tensors inputs, absl::FunctionRef<TensorList(const Node&, std::span<Tensor>)> apply) const;

  /// Runs their kernels at once, on plain inputs.
  Tensors compute(Tensors inputs) const;

  /// The same results, from the optimised form.
  Tensors run(Tensors inputs, Scope scope) const;

  /// It must have a compiler.
  const Executable& optimized(Scope scope) const;

  /// Another program for the same compiler.
  Subgraph sibling(Graph graph) const { return std::make_shared<const Program>(std::move(graph), compiler_); }

 private:
  Graph graph_;
  const Compiler* compiler_;
  std::vector<int> uses_;
  bool can_fail_ = false;
  bool has_effect_ = false;
  Memo memo_;
  mutable std::array<std::unique_ptr<const Executable>, 2> executables_;
  mutable std::array<std::atomic<const Executable*>, 2> ready_{};
};

/// Applies a node's primitive under whatever transforms are running, as it was applied when it was recorded.
TensorList apply_node(const Node& node, std::span<Tensor> operands);

}  // namespace lamina::internal
