
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/compiler/print.h>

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

std::string call_of(const Graph& graph, const Node& node) {
  const char* name = given_name(node.primitive);
  const std::string title = name == nullptr ? describe(node.primitive) : absl::Utf8SafeCEscape(name);
  return absl::StrCat(title, "(", list_of(graph, node.operands, name_of_value), ")");
}

/// Calls `visit(body, is_optimized)`. The bodies within a step are shown as they are, since it does not run them
/// singly.
void for_each_body(const Node& node, bool is_optimized, absl::FunctionRef<void(const Graph&, bool)> visit) {
  if (const Step* step = as_step(node); step != nullptr && step->body() != nullptr) visit(*step->body(), false);
  for (const Subgraph& body : subgraphs_of(node.primitive)) {
    const Scope scope = node.primitive.is_one_of<Jit>() ? Scope::kWhole : Scope::kPart;
    visit(is_optimized && body->compiler() != nullptr ? body->optimized(scope).graph() : body->graph(), is_optimized);
  }
}

void append_machine_code(const Graph& graph, bool is_optimized, MachineCode& all) {
  for (const Node& node : graph.nodes) {
    const Step* step = as_step(node);
    if (const std::optional<MachineCode> own = step != nullptr ? step->machine_code() : std::nullopt) {
      all.loops += own->loops;
      all.assembly += own->assembly;
    }
    for_each_body(node, is_optimized,
                  [&](const Graph& body, bool is_run_itself) { append_machine_code(body, is_run_itself, all); });
  }
}

std::string listing(const Graph& graph, bool is_optimized) {
  std::string text;
  for (const ValueId input : graph.inputs) {
    if (!graph.is_constant(input)) absl::StrAppend(&text, "input ", declaration(graph, input), "\n");
  }
  for (const Node& node : graph.nodes) {
    if (!node.results.empty()) absl::StrAppend(&text, list_of(graph, node.results, declaration), " = ");
    absl::StrAppend(&text, call_of(graph, node), "\n");
    const auto show = [&](const Graph& body, bool is_run_itself) {
      absl::StrAppend(&text, "  ", absl::StrReplaceAll(listing(body, is_run_itself), {{"\n", "\n  "}}), "\n");
    };
    for_each_body(node, is_optimized, show);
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
    text +=
        box(id("n", index), absl::StrCat(call_of(graph, node), "\n", list_of(graph, node.results, declaration)), "box");
    for (const ValueId operand : node.operands) text += edge(operand, id("n", index));
  }
  text += box(id("r", 0), "return " + list_of(graph, graph.outputs, name_of_value), "ellipse");
  for (const ValueId output : graph.outputs) text += edge(output, id("r", 0));
  return text + "  }\n";
}

}  // namespace

std::string as_text(std::span<const ShownGraph> graphs) {
  return absl::StrJoin(graphs, "\n", [](std::string* out, const ShownGraph& shown) {
    if (shown.runs > 1) absl::StrAppend(out, "run ", shown.runs, " times:\n");
    absl::StrAppend(out, listing(shown.graph, shown.is_optimized), "\n");
  });
}

MachineCode machine_code_of(std::span<const ShownGraph> graphs) {
  MachineCode all;
  for (const ShownGraph& shown : graphs) append_machine_code(shown.graph, shown.is_optimized, all);
  return all;
}

std::string as_graphviz(std::span<const ShownGraph> graphs) {
  std::string text = "digraph lamina {\n";
  for (size_t number = 0; number < graphs.size(); ++number) text += cluster(graphs[number].graph, number);
  return text + "}\n";
}

}  // namespace lamina::internal
