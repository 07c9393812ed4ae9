#pragma once

#include <lamina/tensor/primitives/primitive.h>

#include <string>

// A primitive's parameters, found without a list of them, so that none can be forgotten.
namespace lamina::internal {

/// Appends bytes that are equal for two primitives only if they do the same.
void append_key(Primitive primitive, std::string& key);

template <class T>
void append_bytes(const T& value, std::string& key) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

template <class Items>
void append_list(const Items& items, std::string& key) {
  append_bytes(static_cast<uint32_t>(items.size()), key);
  key.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(*items.data()));
}

/// Such as "exp" and "Sum{[1], false}".
std::string describe(Primitive primitive);

}  // namespace lamina::internal
