#pragma once

#include <lamina/tensor/schema/value.h>

#include <string_view>

// Python's arithmetic, which exported models do on sizes.
namespace lamina::internal::exported {

/// `function` is a name from Python's module `operator`, such as "floordiv", or "max" or "min".
schema::Value compute_number(std::string_view function, const schema::Value& a, const schema::Value& b);

}  // namespace lamina::internal::exported
