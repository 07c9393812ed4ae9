#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/tree/state_dict.h>

#include <algorithm>
#include <vector>

namespace lamina::internal {
namespace {

using io::in_quotes;
using Names = std::vector<std::string>;

NamedTensors leaves_by_name(const FlatTree& tree) {
  const Names names = tree.leaf_paths();
  NamedTensors leaves;
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    if (!leaves.emplace(names[leaf], tree[leaf]).second) {
      fail("two tensors of the tree are both named ", in_quotes(names[leaf]), ".");
    }
  }
  return leaves;
}

/// `label` and the first few names that are in `these` but not in `others`, or nothing.
std::string list_absent(const char* label, const NamedTensors& these, const NamedTensors& others) {
  constexpr size_t kMaxListed = 10;
  Names absent;
  for (const auto& [name, x] : these) {
    if (!others.contains(name)) absent.push_back(in_quotes(name));
  }
  if (absent.empty()) return "";
  const size_t unlisted = absent.size() - std::min(absent.size(), kMaxListed);
  return absl::StrCat("; ", label, ": ", absl::StrJoin(absent.begin(), absent.end() - unlisted, ", "),
                      unlisted == 0 ? "" : absl::StrCat(" and ", unlisted, " more"));
}

/// `entry` in the dtype of `like`. Floats may round, but no other value may change.
Tensor conformed(const Tensor& entry, const Tensor& like) {
  if (!like.defined()) return entry;
  if (entry.shape() != like.shape()) fail("it has shape ", entry.shape(), ", but the tree needs ", like.shape(), ".");
  if (is_inexact(entry.dtype()) != is_inexact(like.dtype()) ||
      (is_complex(entry.dtype()) && !is_complex(like.dtype()))) {
    fail("it has dtype ", entry.dtype(), ", but the tree needs ", like.dtype(), ".");
  }
  Tensor converted = entry.to(like.dtype());
  const bool narrows_integers = !is_inexact(like.dtype()) && like.dtype() < entry.dtype();
  if (narrows_integers && !(converted.to(entry.dtype()) == entry)) {
    fail(Cause::kOutOfRange, "its ", entry.dtype(), " values do not fit the tree's ", like.dtype(), ".");
  }
  const bool narrows_floats = is_inexact(like.dtype()) && promote_types(entry.dtype(), like.dtype()) != like.dtype();
  if (narrows_floats)
    check(eq(isinf(converted), isinf(entry)), "its values do not fit the tree's " + to_string(like.dtype()) + ".");
  return converted;
}

/// If the tree has halves, the file's are not widened only to be narrowed again.
LoadOptions options_for(const FlatTree& tree, LoadOptions options) {
  const Tensors leaves = tree.leaves();
  if (std::ranges::all_of(leaves, &Tensor::defined) && std::ranges::any_of(leaves, is_half, &Tensor::dtype))
    options.widen = false;
  return options;
}

void restore_fields(std::string_view record, TakeFields take, const LoadOptions& options) {
  NamedFields fields = decode_fields(record);
  take(fields);
  if (!fields.empty() && !options.names.chosen())
    fail("the entries do not match the tree; extra: ", in_quotes(fields.begin()->first), ".");
}

}  // namespace

NamedTensors name_leaves(const FlatTree& tree) {
  const Call call("to_state_dict");
  return leaves_by_name(tree);
}

void fill_leaves(const FlatTree& tree, NamedTensors tensors) {
  const Call call("from_state_dict");
  const NamedTensors wanted = leaves_by_name(tree);
  if (!wanted.contains(kFieldsName)) tensors.erase(kFieldsName);
  const std::string mismatch = list_absent("missing", wanted, tensors) + list_absent("extra", tensors, wanted);
  if (!mismatch.empty()) fail("the entries do not match the tree", mismatch, ".");
  const Names names = tree.leaf_paths();
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    // Each entry is let go once it is converted, so that a model is never in memory in both dtypes.
    const Tensor entry = std::move(tensors.at(names[leaf]));
    tree[leaf] = io::about_entry(names[leaf], [&] { return conformed(entry, tree[leaf]); });
  }
}

void save_npz_tree(const std::string& path, const FlatTree& tree, GetFields fields) {
  NamedTensors tensors;
  io::file_call("save_npz", path, [&] {
    tensors = leaves_by_name(tree);
    const NamedFields plain = fields();
    if (plain.empty()) return;
    const std::string record = encode_fields(plain);
    if (!tensors.emplace(kFieldsName, tensor(std::vector<uint8_t>(record.begin(), record.end()))).second) {
      fail("the name ", in_quotes(kFieldsName), " is reserved.");
    }
  });
  save_npz(path, tensors);
}

void save_safetensors_tree(const std::string& path, const FlatTree& tree, GetFields fields, Metadata metadata) {
  NamedTensors tensors;
  io::file_call("save_safetensors", path, [&] {
    tensors = leaves_by_name(tree);
    if (metadata.contains(kFieldsName)) fail("the name ", in_quotes(kFieldsName), " is reserved.");
    if (const NamedFields plain = fields(); !plain.empty()) metadata[kFieldsName] = encode_fields(plain);
  });
  save_safetensors(path, tensors, metadata);
}

void load_npz_tree(const std::string& path, const LoadOptions& options, const FlatTree& tree, TakeFields take) {
  NamedTensors tensors = read_npz(path, options_for(tree, options));
  io::file_call("load_npz", path, [&] {
    const Tensor record = tensors.contains(kFieldsName) ? tensors.at(kFieldsName) : Tensor();
    fill_leaves(tree, std::move(tensors));
    if (!record.defined()) return;
    const std::vector<uint8_t> bytes = record.to_vector<uint8_t>();
    restore_fields(std::string(bytes.begin(), bytes.end()), take, options);
  });
}

void load_safetensors_tree(const std::string& path, const LoadOptions& options, const FlatTree& tree, TakeFields take) {
  FileContents file = read_safetensors(path, options_for(tree, options));
  io::file_call("load_safetensors", path, [&] {
    // safetensors.torch.save_model drops all but one of a tied weight's names, and notes the others in the metadata.
    for (const std::string& name : tree.leaf_paths()) {
      const auto kept = file.metadata.contains(name) ? file.tensors.find(file.metadata.at(name)) : file.tensors.end();
      if (kept != file.tensors.end()) file.tensors.emplace(name, kept->second);
    }
    fill_leaves(tree, std::move(file.tensors));
    if (file.metadata.contains(kFieldsName)) restore_fields(file.metadata.at(kFieldsName), take, options);
  });
}

}  // namespace lamina::internal
