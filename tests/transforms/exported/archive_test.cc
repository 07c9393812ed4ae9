// A small archive that is written here, so that each part of it can be spoiled.
#include <gtest/gtest.h>
#include <lamina/lamina.h>
#include <lamina/tensor/io/zip_archive.h>
#include <lamina/transforms/exported/operations.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "support/checks.h"
#include "support/sampler.h"
#include "support/scratch.h"

namespace lamina::test {
namespace {

using nlohmann::json;

json size_named(const char* symbol, int hint) {
  return {
      {"as_expr", {{"expr_str", std::string("Symbol('") + symbol + "', integer=True)"}, {"hint", {{"as_int", hint}}}}}};
}

json float_matrix(const json& rows) {
  return {{"dtype", 7},
          {"layout", 7},
          {"sizes", {rows, {{"as_int", 2}}}},
          {"strides", {{{"as_int", 2}}, {{"as_int", 1}}}},
          {"storage_offset", {{"as_int", 0}}}};
}

json tensor_named(const char* name) { return {{"as_tensor", {{"name", name}}}}; }

json node(const std::string& target, const char* result, const std::vector<std::pair<const char*, json>>& inputs) {
  json all = {{"target", "torch.ops.aten." + target}, {"inputs", json::array()}, {"outputs", {tensor_named(result)}}};
  for (const auto& [name, argument] : inputs) all["inputs"].push_back({{"name", name}, {"arg", argument}});
  return all;
}

std::string tree_of(const char* type, const char* context, const std::string& children) {
  return json{{"type", type}, {"context", context}, {"children_spec", json::parse("[" + children + "]")}}.dump();
}

/// With w tied to v, and x of up to 9 rows but not 5: y = linear(x, w), y[0] += shift[0], and then {"y": y, "z": y v}.
json small_model() {
  const std::string leaf = R"({"type": null, "context": null, "children_spec": []})";
  const std::string inputs =
      tree_of("builtins.tuple", "null",
              tree_of("builtins.tuple", "null", leaf) + "," + tree_of("builtins.dict", R"(["shift"])", leaf));
  const json rows = float_matrix(size_named("s0", 3));
  const json square = float_matrix({{"as_int", 2}});
  const json first = {{"as_int", 0}};
  const auto parameter = [](const char* name) {
    return json{{"parameter", {{"arg", {{"name", name}}}, {"parameter_name", name}}}};
  };
  const auto user = [](const char* kind, const char* name) { return json{{kind, {{"arg", tensor_named(name)}}}}; };
  const json graph = {{"inputs", {tensor_named("w"), tensor_named("v"), tensor_named("x"), tensor_named("shift")}},
                      {"outputs", {tensor_named("y"), tensor_named("z")}},
                      {"tensor_values", {{"w", square}, {"v", square}, {"x", rows}, {"shift", rows}, {"y", rows}}},
                      {"nodes",
                       {node("linear.default", "y", {{"input", tensor_named("x")}, {"weight", tensor_named("w")}}),
                        node("select.int", "row", {{"self", tensor_named("y")}, {"dim", first}, {"index", first}}),
                        node("select.int", "by", {{"self", tensor_named("shift")}, {"dim", first}, {"index", first}}),
                        node("add_.Tensor", "added", {{"self", tensor_named("row")}, {"other", tensor_named("by")}}),
                        node("mm.default", "z", {{"self", tensor_named("y")}, {"mat2", tensor_named("v")}})}}};
  const json call = {{"in_spec", "[1, " + inputs + "]"},
                     {"out_spec", "[1, " + tree_of("builtins.dict", R"(["y", "z"])", leaf + "," + leaf) + "]"},
                     {"forward_arg_names", {"x", "shift"}}};
  const json signature = {
      {"input_specs", {parameter("w"), parameter("v"), user("user_input", "x"), user("user_input", "shift")}},
      {"output_specs", {user("user_output", "y"), user("user_output", "z")}}};
  const json payload = {{"path_name", "weight_0"}, {"use_pickle", false}, {"tensor_meta", square}};
  return {
      {"model",
       {{"graph_module", {{"graph", graph}, {"signature", signature}, {"module_call_graph", {{{"signature", call}}}}}},
        {"schema_version", {{"major", 8}}},
        {"range_constraints", {{"s0", {{"min_val", 2}, {"max_val", 9}}}}},
        {"guards_code", {"(L['x'].size()[0] + 1) % 6 != 0"}}}},
      {"weights", {{"config", {{"w", payload}, {"v", payload}}}}},
      {"constants", {{"config", json::object()}}}};
}

class ExportedArchive : public WithFolder {
 protected:
  ExportedModel load(const json& parts, const ExportedOptions& options = {}) const {
    const std::array<float, 4> weight = {1, 2, 3, 4};
    const auto part = [&](const char* name) { return parts.value(name, json()).dump(); };
    const std::map<std::string, std::string> members = {
        {"archive_format", "pt2"},
        {"archive_version", "0"},
        {"models/model.json", part("model")},
        {"data/weights/model_weights_config.json", part("weights")},
        {"data/constants/model_constants_config.json", part("constants")},
        {"data/weights/weight_0", std::string(reinterpret_cast<const char*>(weight.data()), sizeof(weight))}};
    internal::io::ZipWriter zip(path);
    for (const auto& [name, bytes] : members) zip.add("small/" + name, {bytes});
    zip.commit();
    return load_exported(path, options);
  }

  ExportedModel load_with(const char* pointer, const json& value) const {
    json parts = small_model();
    parts[json::json_pointer(pointer)] = value;
    return load(parts);
  }
};

TEST_F(ExportedArchive, TakesAndGivesTensorsByName) {
  const ExportedModel model = load(small_model());
  EXPECT_EQ(model.input_names(), (std::vector<std::string>{"x", "shift"}));
  EXPECT_EQ(model.parameters().size(), 1);
  EXPECT_EQ(model.example_inputs().at("shift").shape(), (Shape{3, 2}));
  const auto outputs = model.outputs({}, {{"shift", ones({2, 2})}, {"x", eye(2)}});
  EXPECT_TRUE(holds(outputs.at("y"), {2, 2}, {2, 4, 2, 4}));
  EXPECT_TRUE(holds(outputs.at("z"), {2, 2}, {14, 20, 14, 20}));
  EXPECT_TRUE(holds(model.outputs({{"w", 2 * eye(2)}}, eye(2), zeros({2, 2})).at("z"), {2, 2}, {4, 0, 0, 4}));
}

TEST_F(ExportedArchive, KeepsItsDtypesWhateverTheDefault) {
  json parts = small_model();
  json& graph = parts["model"]["graph_module"]["graph"];
  graph["nodes"].back() = node("eye.default", "z", {{"n", {{"as_int", 2}}}});
  graph["tensor_values"]["z"] = graph["tensor_values"]["w"];
  const ExportedModel model = load(parts);
  const Tensor x = ones({2, 2});
  set_default_dtype(kFloat64);
  const absl::StatusOr<Tensor> z = try_call([&] { return model.outputs({}, x, x).at("z"); });
  set_default_dtype(kFloat32);
  EXPECT_TRUE(matches(z.value(), eye(2)));
}

TEST_F(ExportedArchive, KeepsHalvesIfAsked) {
  constexpr int kPyTorchsBFloat16 = 13;
  json parts = small_model();
  for (const char* name : {"w", "v"}) parts["weights"]["config"][name]["tensor_meta"]["dtype"] = kPyTorchsBFloat16;
  const Tensor wide = load(parts).parameters().at("w");
  EXPECT_TRUE(matches(wide, tensor({{0.0F, 1.0F}, {0.0F, 2.0F}})));
  const ExportedModel model = load(parts, {.widen = false, .map = true});
  const Tensor x = eye(2, kBFloat16);
  EXPECT_TRUE(matches(model.outputs({}, x, 0 * x).at("y"), transpose(wide, 0, 1).to(kBFloat16)));
}

TEST_F(ExportedArchive, RefusesACallThatItWasNotExportedFor) {
  const ExportedModel model = load(small_model());
  const Tensor x = ones({4, 2});
  EXPECT_ERROR(model({}, x, x), R"(pick from "y", "z")");
  EXPECT_ERROR(model.outputs({}, x), "got 1 inputs");
  EXPECT_ERROR(model.outputs({}, {{"x", x}, {"mask", x}}), "takes just these inputs");
  EXPECT_ERROR(model.outputs({{"u", eye(2)}}, x, x), R"(no parameter or buffer named "u")");
  EXPECT_ERROR(model.outputs({{"v", eye(2)}}, x, x), R"("v" is tied to "w")");
  EXPECT_ERROR(model.outputs({{"w", eye(3)}}, x, x), "the model's is float32 of shape [2, 2]");
  EXPECT_ERROR(model.outputs({}, x.to(kInt64), x), "the model takes float32");
  EXPECT_ERROR(model.outputs({}, ones({4, 3}), x), "was exported for [s0, 2]");
  EXPECT_ERROR(model.outputs({}, x, ones({3, 2})), "the other sizes call for 4");
  EXPECT_ERROR(model.outputs({}, ones({10, 2}), ones({10, 2})), "with s0 from 2 to 9");
  EXPECT_ERROR(model.outputs({}, ones({5, 2}), ones({5, 2})), "only for sizes with");
  EXPECT_ERROR(load_with("/model/guards_code/0", "math.isqrt(7) == 2").outputs({}, x, x), "cannot tell");
}

TEST_F(ExportedArchive, NamesAllThatItLacksAtOnce) {
  json parts = small_model();
  json& nodes = parts["model"]["graph_module"]["graph"]["nodes"];
  nodes[0]["target"] = "torch.ops.aten.fft_fft.default";
  nodes[4]["target"] = "torch.ops.mine.special.default";
  EXPECT_ERROR(load(parts), "aten.fft_fft.default, mine.special.default.");
  EXPECT_ERROR(load_with("/model/graph_module/graph/tensor_values/y/dtype", 2), "results of type I8");
  const json option = {{"name", "fast"}, {"arg", {{"as_bool", true}}}};
  EXPECT_ERROR(load_with("/model/graph_module/graph/nodes/0/inputs/2", option).outputs({}, eye(2), eye(2)),
               "y (aten.linear.default)");
}

TEST_F(ExportedArchive, IsRefusedIfItIsInconsistentOrTooLarge) {
  EXPECT_ERROR(load_with("/model/schema_version/major", 9), "schema version is 9");
  EXPECT_ERROR(load_with("/weights/config/w/use_pickle", true), "runs no pickle");
  EXPECT_ERROR(load_with("/weights/config/w/path_name", "weight_1"), "has no entry");
  EXPECT_ERROR(load_with("/weights/config/w/tensor_meta/storage_offset/as_int", 1), "does not lie within");
  EXPECT_ERROR(load_with("/weights/config/w/tensor_meta/strides/0/as_int", INT64_MAX), "does not lie within");
  EXPECT_ERROR(load_with("/model/graph_module/graph/outputs/0", tensor_named("ghost")), "used before it is made");
  EXPECT_ERROR(load(small_model(), {.max_bytes = 15}), "max_bytes");
  std::filesystem::resize_file(path, std::filesystem::file_size(path) / 2);
  EXPECT_ERROR(load_exported(path), path.string());
  save_npz(path, Named{{"w", eye(2)}});
  EXPECT_ERROR(load_exported(path), "not from torch.export.save");
}

int64_t changes_to_try() {
  const char* asked = std::getenv("LAMINA_FUZZ_CHANGES");
  return asked != nullptr ? std::stoll(asked) : 600;
}

// Any other exception, or a crash, fails the test.
TEST_F(ExportedArchive, SurvivesRandomChanges) {
  const json whole = small_model();
  std::vector<json::json_pointer> places;
  for (const json flat = whole.flatten(); const auto& item : flat.items()) {
    for (json::json_pointer place(item.key()); !place.empty(); place = place.parent_pointer()) places.push_back(place);
  }
  const std::vector<json> oddities = {
      nullptr, -1, 0, 1, 3, INT64_MAX, INT64_MIN, 0.5, true, "", "x", json::array(), json::object()};
  std::vector<std::string> targets;
  for (const auto& [name, operation] : internal::exported::operation_table())
    targets.insert(targets.end(), {name + ".default", name + "_.default", name});
  Sampler sampler("archive");
  int64_t survivors = 0;
  for (int64_t left = changes_to_try(); left > 0; --left) {
    json parts = whole;
    const auto one_of = [&](const auto& all) { return all[sampler.below(std::ssize(all))]; };
    if (left % 3 == 0) parts["model"]["graph_module"]["graph"]["nodes"][sampler.below(5)]["target"] = one_of(targets);
    if (left % 6 != 0) parts[one_of(places)] = sampler.below(2) == 0 ? one_of(oddities) : whole[one_of(places)];
    survivors += try_call([&] { return load(parts).outputs({}, ones({4, 2}), ones({4, 2})); }).ok() ? 1 : 0;
  }
  EXPECT_GT(survivors, 10);
}

TEST_F(ExportedArchive, SurvivesRandomBytes) {
  load(small_model());
  const std::string whole = contents();
  Sampler sampler("bytes");
  int64_t refusals = 0;
  for (int64_t left = changes_to_try(); left > 0; --left) {
    std::string bytes = whole;
    // The directory and the weight lie near the two ends.
    const int64_t distance = sampler.below(std::min<int64_t>(std::ssize(bytes), 1200));
    bytes[left % 3 == 0 ? distance : bytes.size() - 1 - distance] = static_cast<char>(sampler.below(256));
    const auto run = [&] { return load_exported(file_of(bytes), {.map = left % 2 == 0}).outputs({}, eye(2), eye(2)); };
    refusals += try_call(run).ok() ? 0 : 1;
  }
  EXPECT_GT(refusals, 10);
}

}  // namespace
}  // namespace lamina::test
