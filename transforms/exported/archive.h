#pragma once

#include <lamina/tensor/io/types.h>
#include <lamina/transforms/exported/model.h>

#include <string>

namespace lamina::internal::exported {

/// The caller opens the `Call`.
Model read_archive(const std::string& path, const LoadOptions& options);

}  // namespace lamina::internal::exported
