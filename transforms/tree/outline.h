#pragma once

#include <lamina/transforms/tree/plain_fields.h>

// Trees that are to be merged example by example, or stacked. Only their tensors can differ.
namespace lamina::internal {

/// A tree that lives elsewhere, with its plain fields as well as its tensors.
struct WholeTree {
  template <class T>
  static WholeTree of(const T& tree) {
    WholeTree whole = fields_only(tree);
    whole.leaves = FlatTree::of(tree);
    return whole;
  }

  /// For a value that may hold tensors which cannot be reached.
  template <class T>
  static WholeTree fields_only(const T& value) {
    return {{}, &value, [](const void* node, Spelling& out) { spell(*static_cast<const T*>(node), out); }};
  }

  operator FlatTree() && { return std::move(leaves); }

  /// Its plain fields as words.
  Spelling spelling(bool is_for_comparison) const;

  FlatTree leaves{};
  const void* tree = nullptr;
  void (*spell_fields)(const void*, Spelling&) = nullptr;
};

/// A record of all but the tensors of a tree. The caller opens the `Call`.
class Outline {
 public:
  explicit Outline(const WholeTree& tree);

  /// Whether both are known to be the same.
  bool equals(const Outline& other) const {
    return fields_.is_complete && other.fields_.is_complete && fields_.words == other.fields_.words;
  }

  bool is_comparable() const { return fields_.is_complete; }

  /// Refuses a tree with a field that cannot be compared.
  void check_comparable(const std::string& name) const;
  void check_same(const std::string& name, const Outline& other, const std::string& other_name) const;

 private:
  Structure structure_;
  Spelling fields_;
};

/// Refuses `now` unless its leaves have the shapes and dtypes of `before`.
void check_same_types(const FlatTree& now, const char* name, const Tensors& before, const char* before_name);

}  // namespace lamina::internal
