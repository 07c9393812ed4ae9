
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <lamina/transforms/compile/constants.h>
#include <lamina/transforms/compile/parameters.h>
#include <lamina/transforms/compile/print.h>
#include <lamina/transforms/compile/step.h>

namespace lamina::internal {
namespace {

std::string name_of_value(const Graph& graph, ValueId value) {
  if (!graph.is_constant(value)) return absl::StrCat("%", value);
  const std::optional<double> number = uniform_value(graph.constants[value]);
  return number ? absl::StrCat(*number) : "constant" + to_string(graph.shape(value));
}

std::string declaration(const Graph& graph, ValueId value) {
  return absl::StrCat("%", value, ": ", to_string(graph.dtype(value)), to_string(graph.shape(value)));
}

template <class Values>
std::string list_of(const Graph& graph, const Values& values, std::string (*text)(const Graph&, ValueId)) {
  return absl::StrJoin(values, ", ", [&](std::string* out, ValueId value) { *out += text(graph, value); });
}

std::string listing(const Graph& graph) {
  std::string text;
  for (const ValueId input : graph.inputs) {
    if (!graph.is_constant(input)) absl::StrAppend(&text, "input ", declaration(graph, input), "\n");
  }
  for (const Node& node : graph.nodes) {
    if (!node.results.empty()) absl::StrAppend(&text, list_of(graph, node.results, declaration), " = ");
    absl::StrAppend(&text, describe(node.primitive), "(", list_of(graph, node.operands, name_of_value), ")\n");
    const Step* step = as_step(node);
    if (step != nullptr && step->body() != nullptr) {
      absl::StrAppend(&text, "  ", absl::StrReplaceAll(listing(*step->body()), {{"\n", "\n  "}}), "\n");
    }
  }
  return absl::StrCat(text, "return ", list_of(graph, graph.outputs, name_of_value));
}

std::string box(const std::string& id, const std::string& label, const char* shape) {
  const std::string escaped =
      absl::StrReplaceAll(label, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {"\n", "\\n"}});
  return absl::StrCat("    ", id, " [shape=", shape, ", label=\"", escaped, "\"];\n");
}

std::string cluster(const Graph& graph, size_t number) {
  const std::vector<int> producers = producers_of(graph);
  const auto id = [&](const char* kind, int64_t index) { return absl::StrCat("g", number, kind, index); };
  const auto edge = [&](ValueId value, const std::string& to) {
    if (graph.is_constant(value)) return std::string();
    return absl::StrCat("    ", producers[value] == kNoNode ? id("v", value) : id("n", producers[value]), " -> ", to,
                        ";\n");
  };
  std::string text = absl::StrCat("  subgraph cluster_", number, " {\n");
  for (const ValueId input : graph.inputs) {
    if (!graph.is_constant(input)) text += box(id("v", input), declaration(graph, input), "ellipse");
  }
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    const std::string call =
        absl::StrCat(describe(node.primitive), "(", list_of(graph, node.operands, name_of_value), ")");
    text += box(id("n", index), absl::StrCat(call, "\n", list_of(graph, node.results, declaration)), "box");
    for (const ValueId operand : node.operands) text += edge(operand, id("n", index));
  }
  text += box(id("r", 0), "return " + list_of(graph, graph.outputs, name_of_value), "ellipse");
  for (const ValueId output : graph.outputs) text += edge(output, id("r", 0));
  return text + "  }\n";
}

}  // namespace

std::string as_text(std::span<const Graph> graphs) {
  return absl::StrJoin(graphs, "\n", [](std::string* out, const Graph& graph) { *out += listing(graph) + "\n"; });
}

std::string as_graphviz(std::span<const Graph> graphs) {
  std::string text = "digraph lamina {\n";
  for (size_t number = 0; number < graphs.size(); ++number) text += cluster(graphs[number], number);
  return text + "}\n";
}

}  // namespace lamina::internal
