#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/map_dims.h>

namespace lamina {

MapDims::MapDims(std::vector<MapDims> entries) : is_list_(true), entries_(std::move(entries)) {}
MapDims::MapDims(const MapDims& other) = default;
MapDims::MapDims(MapDims&& other) noexcept = default;
MapDims& MapDims::operator=(const MapDims& other) = default;
MapDims& MapDims::operator=(MapDims&& other) noexcept = default;
MapDims::~MapDims() = default;

namespace internal {

void DimResolver::resolve(const MapDims& dims, const Structure& node, const std::string& name, LeafDims& leaves) {
  if (dims.is_list_ && node.kind != Structure::Kind::kOther && dims.entries_.size() != node.children.size()) {
    const bool is_tensor = node.kind == Structure::Kind::kTensor;
    fail(name, is_tensor ? " is one tensor" : " has " + std::to_string(node.children.size()) + " parts",
         ", but got a list of ", dims.entries_.size(), " dims for it.");
  }
  if (node.kind == Structure::Kind::kTensor) leaves.push_back(dims.dim_);
  for (size_t i = 0; i < node.children.size(); ++i) {
    resolve(dims.is_list_ ? dims.entries_[i] : dims, node.children[i], name + "." + node.children[i].key, leaves);
  }
}

LeafDims DimResolver::for_arguments(const MapDims& in_dims, std::span<const FlatTree> arguments) {
  const std::span entries = in_dims.is_list_ ? std::span(in_dims.entries_) : std::span(&in_dims, 1);
  if (entries.size() != 1 && entries.size() != arguments.size()) {
    fail("in_dims has ", entries.size(), " entries, but the number of arguments is ", arguments.size(),
         ". Give one for each argument, or one for all.");
  }
  LeafDims leaves;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const MapDims& entry = entries[entries.size() == 1 ? 0 : i];
    if (entries.size() > 1 && entry.dim_ && arguments[i].size() == 0 &&
        arguments[i].structure().kind == Structure::Kind::kOther) {
      fail("argument ", i, " holds no tensor, so it cannot be mapped. Make it a tensor, or give it kUnmapped.");
    }
    if (entry.is_list_) {
      resolve(entry, arguments[i].structure(), name_of("argument", static_cast<int>(i)), leaves);
    } else {
      leaves.resize(leaves.size() + arguments[i].size(), entry.dim_);
    }
  }
  return leaves;
}

LeafDims DimResolver::for_result(const MapDims& out_dims, const FlatTree& result, bool is_tuple) {
  const bool one_for_all = out_dims.entries_.size() == 1;
  const MapDims& entry = one_for_all ? out_dims.entries_[0] : out_dims;
  LeafDims leaves;
  if (!entry.is_list_) {
    leaves.resize(result.size(), entry.dim_);
    return leaves;
  }
  const Structure structure = result.structure();
  const bool repeats = one_for_all && is_tuple;
  resolve(repeats ? MapDims(std::vector(structure.children.size(), entry)) : entry, structure, "the result", leaves);
  return leaves;
}

bool DimResolver::maps_first(const MapDims& dims) {
  return dims.entries_.empty() ? dims.dim_.has_value() : maps_first(dims.entries_[0]);
}

}  // namespace internal
}  // namespace lamina
