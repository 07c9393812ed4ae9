#include <absl/strings/str_join.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/transforms/exported/graph_reader.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal::exported {
namespace {

/// Arguments that change no value.
bool is_about_memory(const std::string& name) {
  constexpr std::string_view kNames[] = {"device",       "layout",   "pin_memory", "memory_format",
                                         "non_blocking", "implicit", "sparse_grad"};
  return std::ranges::count(kNames, name) > 0;
}

double float_from(const Json& number) {
  if (!number.is_string()) return number.get<double>();
  if (number == "Infinity") return INFINITY;
  return number == "-Infinity" ? -INFINITY : NAN;
}

/// The operation, and whether the target is its form that works in place.
std::pair<const Operation*, bool> find_operation(std::string target) {
  if (target.starts_with("aten.")) {
    if (target.ends_with("out") && !target.ends_with("layout")) return {};
    if (target == "aten.view.dtype") return {};
    target.resize(std::min(target.size(), target.find('.', std::string_view("aten.").size())));
  }
  const OperationTable& table = operation_table();
  if (const auto found = table.find(target); found != table.end()) return {&found->second, false};
  if (!target.ends_with('_')) return {};
  // "__iand__" is "__and__" in place, and "add_" is "add".
  if (target.starts_with("aten.__i")) {
    target.erase(std::string_view("aten.__").size(), 1);
  } else {
    target.pop_back();
  }
  const auto found = table.find(target);
  if (found == table.end()) return {};
  // A change of shape in place, such as `unsqueeze_`, is a view that later statements use in its operand's stead.
  return {&found->second, found->second.sharing != Operation::kAlways};
}

/// What all graphs of a file share.
struct Reading {
  const LoadOptions& options;
  std::set<std::string> lacking;  ///< The operations that lamina has not got.
};

/// Reads the statements of one graph into a block. The graph of a region, such as one without gradients, goes into the
/// same block as the graph around it.
class GraphReader {
 public:
  GraphReader(const Json& graph, Block& block, Reading& reading, int depth, bool has_no_grad)
      : graph_(graph), block_(block), reading_(reading), depth_(depth), has_no_grad_(has_no_grad) {
    constexpr int kDeepest = 32;
    if (depth > kDeepest) io::fail_corrupt("its graphs nest more than ", kDeepest, " deep.");
  }

  static Block read_block(const Json& graph, Reading& reading, int depth) {
    Block block;
    std::vector<Source> inputs(array_at(graph, "inputs").size());
    for (Source& input : inputs) input.slot = block.inputs.emplace_back(block.slot_count++);
    std::vector<Source> outputs = GraphReader(graph, block, reading, depth, /*has_no_grad=*/false).read(inputs);
    block.outputs = std::move(outputs);
    return block;
  }

 private:
  std::vector<Source> read(const std::vector<Source>& inputs) {
    define_all(array_at(graph_, "inputs"), inputs);
    for (const Json& node : array_at(graph_, "nodes")) read_node(node);
    std::vector<Source> outputs;
    for (const Json& output : array_at(graph_, "outputs")) outputs.push_back(source_from(output));
    return outputs;
  }

  /// The names that an argument defines, with an empty one for a constant.
  static std::vector<std::string> names_in(const Json& argument) {
    const auto [kind, value] = member_of(argument);
    if (kind == "as_tensor") return {value.at("name").get<std::string>()};
    if (kind.starts_with("as_sym_") && value.contains("as_name")) return {value.at("as_name").get<std::string>()};
    if (kind != "as_tensors") return {""};
    std::vector<std::string> names;
    for (const Json& item : array_at(argument, "as_tensors")) names.push_back(item.at("name").get<std::string>());
    return names;
  }

  static std::vector<std::string> names_in(const Json::array_t& arguments) {
    std::vector<std::string> names;
    for (const Json& argument : arguments) std::ranges::move(names_in(argument), std::back_inserter(names));
    return names;
  }

  void define_all(const Json::array_t& arguments, const std::vector<Source>& sources) {
    const std::vector<std::string> names = names_in(arguments);
    if (names.size() != sources.size())
      io::fail_corrupt("a graph has ", names.size(), " names for ", sources.size(), " values.");
    for (size_t i = 0; i < names.size(); ++i) values_[names[i]] = sources[i];
  }

  Source named(const Json& name) const {
    const auto found = values_.find(name.get<std::string>());
    if (found == values_.end())
      io::fail_corrupt("the value ", io::in_quotes(name.get<std::string>()), " is used before it is made.");
    return found->second;
  }

  Source source_from(const Json& argument) const {
    const auto [kind, value] = member_of(argument);
    return source_from(kind, value, /*may_be_list=*/true);
  }

  Source source_from(const std::string& kind, const Json& value, bool may_be_list) const {
    if (kind == "as_tensor") return named(value.at("name"));
    if (kind == "as_name") return named(value);
    if (kind == "as_none") return {};
    if (kind == "as_int") return {integer_from(value)};
    if (kind == "as_float") return {float_from(value)};
    if (kind == "as_bool") return {value.get<bool>()};
    if (kind == "as_string") return {value.get<std::string>()};
    if (kind == "as_scalar_type") return {io::as_asked(stored_type_from(value), reading_.options).dtype};
    if (kind == "as_sym_int" || kind == "as_sym_float" || kind == "as_sym_bool" || kind == "as_optional_tensor") {
      const auto [inner_kind, inner] = member_of(value);
      if (!inner_kind.starts_with("as_sym") && inner_kind != "as_optional_tensor")
        return source_from(inner_kind, inner, /*may_be_list=*/false);
    } else if (may_be_list && kind.ends_with('s') && !kind.ends_with("lists") && kind != "as_nested_tensors") {
      std::vector<Source> items;
      for (const Json& item : value.get_ref<const Json::array_t&>())
        items.push_back(source_from(kind.substr(0, kind.size() - 1), item, /*may_be_list=*/false));
      return {.items = std::move(items)};
    }
    reading_.lacking.insert("an argument " + kind);
    return {};
  }

  std::optional<TensorFacts> facts_of(const std::string& name) const {
    const Json& all = graph_.at("tensor_values");
    return all.contains(name) ? std::optional(TensorFacts(all.at(name))) : std::nullopt;
  }

  void read_node(const Json& node) {
    std::string target = node.at("target").get<std::string>();
    if (target.starts_with("torch.ops.")) target.erase(0, std::string_view("torch.ops.").size());
    const Json::array_t& inputs = array_at(node, "inputs");
    if (target == "higher_order.wrap_with_set_grad_enabled")
      return read_region(node, 1, !inputs.at(0).at("arg").at("as_bool").get<bool>());
    // All floats are computed in 32 bits or more, whatever autocast would do.
    if (target == "higher_order.wrap_with_autocast") return read_region(node, 4, has_no_grad_);

    const std::vector<std::string> names = names_in(array_at(node, "outputs"));
    Statement statement;
    statement.name = names.empty() ? "" : names[0];
    statement.target = target;
    statement.has_no_grad = has_no_grad_;
    if (target == "higher_order.cond") {
      for (const int i : {0, 3}) statement.inputs.push_back({"", source_from(inputs.at(i).at("arg"))});
      for (const int i : {1, 2})
        statement.branches.push_back(
            read_block(inputs.at(i).at("arg").at("as_graph").at("graph"), reading_, depth_ + 1));
    } else if (const auto [operation, is_in_place] = find_operation(target); operation != nullptr) {
      statement.operation = operation;
      for (const Json& input : inputs) {
        const auto name = input.at("name").get<std::string>();
        if (!is_about_memory(name)) statement.inputs.push_back({name, source_from(input.at("arg"))});
      }
      set_effect(statement, is_in_place, inputs);
    } else {
      reading_.lacking.insert(target);
    }
    for (const std::string& name : names) {
      Statement::Output& output = statement.outputs.emplace_back();
      if (name.empty()) continue;
      values_[name] = {.slot = output.slot = block_.slot_count++};
      const std::optional<TensorFacts> facts = facts_of(name);
      if (!facts) continue;
      output.dtype = io::as_asked(*facts->type, reading_.options).dtype;
      if (!facts->is_dynamic()) output.shape = facts->shape;
      // In a wider dtype it would not wrap around as in PyTorch.
      const bool is_widened_integer =
          facts->type->convert != nullptr && facts->type->dtype != kBool && !is_floating_point(facts->type->dtype);
      if (is_widened_integer && statement.effect != Statement::Effect::kViews)
        reading_.lacking.insert("results of type " + std::string(facts->type->safetensors_name));
    }
    block_.statements.push_back(std::move(statement));
  }

  void set_effect(Statement& statement, bool is_in_place, const Json::array_t& inputs) const {
    if (!is_in_place && statement.operation->sharing == Operation::kNever) return;
    if (statement.inputs.empty() || statement.inputs[0].source.slot == kNoSlot)
      io::fail_corrupt(io::excerpt(statement.target), " has no tensor to work on.");
    if (is_in_place) statement.effect = Statement::Effect::kWrites;
    if (!is_in_place && shares_memory(statement, names_in(inputs.at(0).at("arg")).at(0)))
      statement.effect = Statement::Effect::kViews;
  }

  bool shares_memory(const Statement& statement, const std::string& operand) const {
    const Operation::Sharing sharing = statement.operation->sharing;
    const auto is_set = [&](const char* flag) {
      return std::ranges::any_of(statement.inputs, [&](const Statement::Input& x) {
        return x.name == flag && x.source.constant.as_scalar().as<double>() != 0;
      });
    };
    if (sharing == Operation::kAlways) return true;
    if (sharing == Operation::kIfNotTraining) return !is_set("train") || !is_set("p");
    const std::optional<TensorFacts> from = facts_of(operand);
    const std::optional<TensorFacts> to = facts_of(statement.name);
    if (!from || !to || numel_of(from->shape) != numel_of(to->shape) || numel_of(from->shape) == 0) return false;
    if (sharing == Operation::kIfViewable)
      return strides_for_reshape(from->shape, from->strides, to->shape).has_value();
    return from->type == to->type && from->strides == to->strides && !is_set("copy");
  }

  /// The region's graph is argument `position` of the node, and its operands follow.
  void read_region(const Json& node, size_t position, bool has_no_grad) {
    const Json::array_t& inputs = array_at(node, "inputs");
    const Json& graph = inputs.at(position).at("arg").at("as_graph").at("graph");
    std::vector<Source> operands;
    for (size_t i = position + 1; i < inputs.size(); ++i) operands.push_back(source_from(inputs[i].at("arg")));
    const std::vector<Source> results = GraphReader(graph, block_, reading_, depth_ + 1, has_no_grad).read(operands);
    if (!results.empty()) define_all(array_at(node, "outputs"), results);
  }

  const Json& graph_;
  Block& block_;
  Reading& reading_;
  int depth_;
  bool has_no_grad_;
  std::map<std::string, Source> values_;
};

}  // namespace

Block read_graph(const Json& graph, const LoadOptions& options) {
  Reading reading{options, {}};
  Block block = GraphReader::read_block(graph, reading, 0);
  if (reading.lacking.empty()) return block;
  const auto add_name = [](std::string* out, const std::string& name) { *out += io::excerpt(name); };
  io::fail_as(absl::StatusCode::kUnimplemented,
              {"lamina lacks these operations of the model: ", absl::StrJoin(reading.lacking, ", ", add_name), "."});
}

}  // namespace lamina::internal::exported
