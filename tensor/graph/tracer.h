#pragma once

#include <lamina/tensor/core/error.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace lamina::internal {

class Tracer;

/// What a traced tensor comes from. Each kind takes in those before it.
enum class Lineage : uint8_t {
  kConstants,       ///< Captures alone, which no transform follows.
  kArguments,       ///< Something that can differ from call to call, or from example to example.
  kDifferentiated,  ///< Something whose derivative a running transform follows.
};

/// A value of a graph that is being recorded.
class TracedTensor final : public Wrapper {
 public:
  TracedTensor(Tracer& tracer, TensorType type, ValueId id, Lineage lineage);

  using Wrapper::set_value;
  Tracer& tracer() const;

  bool is_transparent() const override;
  int derivative_order() const override;
  void check_readable() const override;
  void compute() const override;
  bool reveal() const override;
  Device device() const override;

  ValueId id;
  int64_t generation;  ///< Which of the tracer's graphs `id` belongs to.
  const Lineage lineage;
};

/// The value of a tensor was needed where it cannot be known.
class UnreadableValue : public Error {
 public:
  using Error::Error;
};

/// The level that turns a function into a graph. It is sent every operation inside it, and gives results from shape
/// rules alone. What differs among its users is when, if ever, those get values.
class Tracer : public Interpreter {
 public:
  /// The next input of the graph.
  Tensor add_argument(TensorType type, Lineage lineage = Lineage::kArguments);

  /// The graph's value for `x`. A tensor from outside is captured.
  ValueId id_of(const Tensor& x);

  size_t node_count() const { return record_.graph.nodes.size(); }

  /// Gives `x`, which is pending, its value, or throws.
  virtual void compute(const TracedTensor& x) = 0;

  // `TracedTensor` passes the `Wrapper` functions of these names on to its tracer.
  virtual void check_readable(const TracedTensor& x);
  virtual void reveal(const TracedTensor& /*x*/) {}
  virtual int derivative_order(const TracedTensor& /*x*/) const { return 0; }
  /// Whether its tensors can be replaced by their values once it has ended.
  virtual bool values_stand_in() const { return true; }
  virtual Device device() const { return kCpu; }

  bool may_follow(const Wrapper& /*wrapper*/) const override { return false; }

  /// The results hold this level, so they must be let go of.
  void finish() noexcept override;

 protected:
  struct Capture {
    Tensor value;
    ValueId id;
    bool was_traced;  ///< Whether it is a result of an earlier graph of this tracer.
  };

  /// A failed allocation can leave it with values, captures or nodes that nothing uses, but never with a part that
  /// refers to a missing one.
  struct Record {
    Graph graph;
    std::vector<Capture> captures;
    std::unordered_map<const TensorImpl*, ValueId> capture_ids;
    Tensors results;  ///< All that are pending, arguments included.
  };

  using Interpreter::Interpreter;

  TracedTensor* traced(const Tensor& x) const { return own_wrapper<TracedTensor>(x); }

  /// The lineage of a tensor from outside.
  virtual Lineage lineage_of_capture(const Tensor& /*x*/) const { return Lineage::kConstants; }
  Lineage lineage_of(std::span<const Tensor> operands) const;

  /// Called once for each capture.
  virtual void notice_capture(const Capture& /*capture*/) {}

  /// A pending tensor for a value that the graph has.
  Tensor wrap(ValueId id, TensorType type, Lineage lineage);

  /// A node without results yet.
  Node node_for(Primitive primitive, std::span<const Tensor> operands);

  /// Adds a node, and gives its results, which are pending.
  TensorList record(Primitive primitive, std::span<const Tensor> operands, Lineage least = Lineage::kConstants);

  /// If an operand is on the meta device, the results, for which no node is recorded.
  std::optional<TensorList> results_on_meta(Primitive primitive, std::span<Tensor> operands) const;

  /// Takes the record, of whose results it keeps those that someone else still holds, and starts another.
  Record take_record();

  /// Puts its value in the place of each of this level's own wrappers.
  void unwrap_computed(std::span<Tensor> operands) const;

  Record record_;

 private:
  friend class TracedTensor;

  int64_t generation_ = 0;
};

/// The innermost capturing level of this type that an operation here would reach, or null.
template <class Level>
Level* capturing_level() {
  for (Interpreter* level = Interpreter::capturing(); level != nullptr; level = level->outer_capturing()) {
    if (auto* found = dynamic_cast<Level*>(level)) return found;
  }
  return nullptr;
}

}  // namespace lamina::internal
