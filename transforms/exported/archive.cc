#include <absl/strings/str_cat.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/io/zip_archive.h>
#include <lamina/transforms/exported/archive.h>
#include <lamina/transforms/exported/graph_reader.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace lamina::internal::exported {
namespace {

constexpr int64_t kSchemaVersion = 8;
constexpr uint64_t kLongestJson = 256 << 20;

/// The members of a .pt2 file, which all lie in one folder.
class Archive {
 public:
  explicit Archive(const std::string& path) : zip_(path) {
    for (const io::ZipMember& member : zip_.members())
      members_.emplace(member.name.substr(member.name.find('/') + 1), member);
    if (!members_.contains("archive_format") || text("archive_format") != "pt2") {
      fail(
          "it is not from torch.export.save of PyTorch 2.9 or later. A file from torch.save holds no graph: export the "
          "model instead.");
    }
    if (text("archive_version") != "0")
      fail("its archive version is ", io::in_quotes(text("archive_version")), ", but lamina reads 0.");
    if (members_.contains("byteorder") && text("byteorder") != "little")
      fail("it was written on a big-endian machine.");
  }

  const io::ZipMember& member(const std::string& name) const {
    const auto found = members_.find(name);
    if (found == members_.end()) io::fail_corrupt("it has no entry ", io::in_quotes(name), ".");
    return found->second;
  }

  Json json(const std::string& name) const { return Json::parse(text(name)); }

  /// All the elements in a member.
  Tensor elements(const std::string& name, const io::StoredTensor& stored, const LoadOptions& options) const {
    return io::about_entry(name, [&] {
      io::ZipSource source(zip_, member(name));
      source.check_remaining(stored.stored_bytes());
      Tensor x = io::read_tensor(source, stored, options);
      source.finish();
      return x;
    });
  }

 private:
  std::string text(const std::string& name) const {
    return io::about_entry(name, [&] {
      io::ZipSource source(zip_, member(name));
      io::check_header_size(source.remaining(), kLongestJson);
      std::string all = source.read_text(source.remaining());
      source.finish();
      return all;
    });
  }

  io::ZipReader zip_;
  std::map<std::string, io::ZipMember> members_;
};

/// Where the weights lie. Several can be views of one member, and those that are the same view are tied.
class Weights {
 public:
  Weights(const Archive& archive, const LoadOptions& options) : archive_(archive), options_(options), budget_(options) {
    for (const std::string kind : {"weights", "constants"}) {
      const std::string folder = absl::StrCat("data/", kind, "/");
      const Json all = archive.json(absl::StrCat(folder, "model_", kind, "_config.json"));
      for (const auto& [name, payload] : all.at("config").get_ref<const Json::object_t&>())
        io::about_entry(name, [&, &name = name, &payload = payload] { add(name, folder, payload); });
    }
  }

  struct Place {
    std::string member;
    TensorFacts facts;

    /// Equal for tied weights.
    std::string key() const {
      return absl::StrCat(member, " ", facts.offset, to_string(facts.shape), to_string(facts.strides));
    }
  };

  const Place& place_of(const std::string& name) const {
    const auto found = places_.find(name);
    if (found == places_.end()) io::fail_corrupt("it has no value for ", io::in_quotes(name), ".");
    return found->second;
  }

  Tensor load(const Place& place) {
    if (numel_of(place.facts.shape) == 0)
      return uninitialized(place.facts.shape, io::as_asked(*place.facts.type, options_).dtype);
    Tensor& all = loaded_[place.member];
    if (!all.defined()) all = archive_.elements(place.member, members_.at(place.member), options_);
    return dense(all).view(place.facts.shape, place.facts.strides, place.facts.offset);
  }

 private:
  void add(const std::string& name, const std::string& folder, const Json& payload) {
    if (payload.at("use_pickle").get<bool>())
      fail("it is pickled, as subclasses of Tensor are, and lamina runs no pickle.");
    Place place{folder + payload.at("path_name").get<std::string>(), TensorFacts(payload.at("tensor_meta"))};
    const auto& [member, facts] = places_.try_emplace(name, std::move(place)).first->second;
    if (numel_of(facts.shape) == 0) return;
    const auto count = saturated<int64_t>(archive_.member(member).size / facts.type->size);
    // In floating point, this cannot overflow.
    long double last = facts.offset;
    for (size_t dim = 0; dim < facts.shape.size(); ++dim) last += (facts.shape[dim] - 1.0L) * facts.strides[dim];
    if (facts.offset < 0 ||
        std::ranges::any_of(facts.strides, [](int64_t stride) { return stride < 0; }) || last >= count)
      io::fail_corrupt("a tensor of shape ", facts.shape, " does not lie within its ", count, " elements.");
    const auto [stored, is_new] = members_.try_emplace(member, io::StoredTensor{facts.type, {count}});
    if (stored->second.type != facts.type) io::fail_corrupt("it shares its elements with a tensor of another dtype.");
    if (is_new) budget_.reserve(stored->second);
  }

  const Archive& archive_;
  const LoadOptions& options_;
  io::MemoryBudget budget_;
  std::map<std::string, Place> places_;
  std::map<std::string, io::StoredTensor> members_;
  std::map<std::string, Tensor> loaded_;
};

/// Appends the path of each leaf of one of PyTorch's `TreeSpec`s. `keys` can name the first of its children.
void add_paths(const Json& tree, const std::string& path, std::vector<std::string> keys, int depth,
               std::vector<std::string>& paths) {
  constexpr int kDeepest = 64;
  if (tree.at("type").is_null()) return paths.push_back(path);
  if (depth > kDeepest) io::fail_corrupt("its inputs or outputs nest more than ", kDeepest, " deep.");
  const Json& context = tree.at("context");
  const Json own_keys =
      context.is_string() ? Json::parse(context.get<std::string>(), nullptr, /*allow_exceptions=*/false) : Json();
  if (own_keys.is_array()) {
    keys.clear();
    for (const Json& key : own_keys)
      keys.push_back(key.is_string() ? key.get<std::string>() : std::to_string(keys.size()));
  }
  for (size_t i = 0; const Json& child : array_at(tree, "children_spec")) {
    add_paths(child, absl::StrCat(path, path.empty() ? "" : ".", i < keys.size() ? keys[i] : std::to_string(i)), {},
              depth + 1, paths);
    ++i;
  }
}

Json tree_at(const Json& signature, const char* key) {
  return std::move(Json::parse(signature.at(key).get<std::string>()).at(1));
}

void read_inputs(const Json& module, const LoadOptions& options, Weights& weights, Model& model) {
  const Json& call = array_at(module, "module_call_graph").at(0).at("signature");
  const Json& given_names = call.at("forward_arg_names");
  const Json tree = tree_at(call, "in_spec");
  std::vector<std::string> paths;
  for (const Json& group : array_at(tree, "children_spec"))
    add_paths(group, "",
              given_names.is_null() ? std::vector<std::string>() : given_names.get<std::vector<std::string>>(), 0,
              paths);

  size_t next_path = 0;
  std::map<std::string, size_t> by_place;
  for (const Json& spec : array_at(module.at("signature"), "input_specs")) {
    const auto [kind, value] = member_of(spec);
    Model::Binding& binding = model.bindings.emplace_back();
    if (kind == "constant_input") {
      ++next_path;
    } else if (kind == "user_input") {
      if (!value.at("arg").contains("as_tensor"))
        fail("the input ", io::in_quotes(paths.at(next_path)), " is a dynamic number. Make it a tensor.");
      const TensorFacts facts(
          module.at("graph").at("tensor_values").at(value.at("arg").at("as_tensor").at("name").get<std::string>()));
      binding.input = model.inputs.size();
      model.inputs.push_back({paths.at(next_path++), io::as_asked(*facts.type, options).dtype, facts.sizes});
    } else if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
      const auto name = value.at(kind + "_name").get<std::string>();
      const Weights::Place& place = weights.place_of(name);
      const auto role = kind == "parameter" ? Model::Weight::kParameter
                        : kind == "buffer"  ? Model::Weight::kBuffer
                                            : Model::Weight::kConstant;
      const auto [tied, is_new] =
          by_place.try_emplace(kind + (numel_of(place.facts.shape) == 0 ? name : place.key()), model.weights.size());
      binding.weight = tied->second;
      if (is_new) model.weights.push_back({name, weights.load(place), role});
      if (role == Model::Weight::kConstant) continue;
      if (is_new) {
        model.weight_numbers[name] = tied->second;
      } else {
        model.tied_names[name] = model.weights[tied->second].name;
      }
    } else {
      fail("it has an input of the kind ", io::in_quotes(kind), ", which lamina lacks.");
    }
  }
  if (model.bindings.size() != model.block.inputs.size()) io::fail_corrupt("its signature does not fit its graph.");
}

/// Keeps only the tensors that the user's function gave. The others are new values for buffers.
void read_outputs(const Json& module, Model& model) {
  std::vector<std::string> paths;
  add_paths(tree_at(array_at(module, "module_call_graph").at(0).at("signature"), "out_spec"), "", {}, 0, paths);
  const std::vector<Source> all = std::exchange(model.block.outputs, {});
  const Json::array_t& specs = array_at(module.at("signature"), "output_specs");
  for (size_t i = 0, next_path = 0; i < specs.size(); ++i) {
    if (!specs[i].contains("user_output")) continue;
    const std::string& path = paths.at(next_path++);
    if (!specs[i].at("user_output").at("arg").contains("as_tensor")) continue;
    model.block.outputs.push_back(all.at(i));
    model.output_names.push_back(path.empty() ? "0" : path);
  }
}

void read_limits(const Json& program, Model& model) {
  for (const auto& [symbol, range] : program.at("range_constraints").get_ref<const Json::object_t&>()) {
    const auto bound = [&, &range = range](const char* key, int64_t otherwise) {
      return range.at(key).is_null() ? otherwise : integer_from(range.at(key));
    };
    model.ranges[symbol] = {bound("min_val", 0), bound("max_val", INT64_MAX)};
  }
  if (program.contains("guards_code")) model.guards = program.at("guards_code").get<std::vector<std::string>>();
}

}  // namespace

Model read_archive(const std::string& path, const LoadOptions& options) {
  try {
    const Archive archive(path);
    const Json program = archive.json("models/model.json");
    if (const int64_t version = integer_from(program.at("schema_version").at("major")); version != kSchemaVersion)
      fail("its schema version is ", version, ", but lamina reads ", kSchemaVersion,
           ". Export it with PyTorch 2.9 to 2.13.");
    const Json& module = program.at("graph_module");
    Model model;
    model.block = read_graph(module.at("graph"), options);
    Weights weights(archive, options);
    read_inputs(module, options, weights, model);
    read_outputs(module, model);
    read_limits(program, model);
    return model;
  } catch (const Json::exception& error) {
    io::fail_corrupt("its description is not as PyTorch writes it: ", io::excerpt(error.what()));
  } catch (const std::out_of_range&) {
    io::fail_corrupt("a list in its description is too short.");
  }
}

}  // namespace lamina::internal::exported
