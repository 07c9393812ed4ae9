#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/primitives/primitive.h>

#include <span>
#include <string>

// A primitive's parameters, found without a list of them, so that none can be forgotten.
namespace lamina::internal {

/// Appends bytes that are equal for two primitives only if they do the same.
void append_key(Primitive primitive, std::string& key);

template <class T>
void append_bytes(const T& value, std::string& key) {
  key.append(reinterpret_cast<const char*>(&value), std::span(&value, 1).size_bytes());
}

template <class Items>
void append_list(const Items& items, std::string& key) {
  append_bytes(static_cast<uint32_t>(items.size()), key);
  key.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(*items.data()));
}

/// Whether `a` and `b` have the same parameters. `same_bodies` is asked about two of one kind that run themselves.
bool is_same_primitive(Primitive a, Primitive b, absl::FunctionRef<bool()> same_bodies);

/// Such as "exp" and "Sum{[1], false}". Bodies are left out.
std::string describe(Primitive primitive);

}  // namespace lamina::internal
