#pragma once

#include <lamina/transforms/exported/model.h>

#include <string>

namespace lamina::internal::exported {

/// The caller opens the `Call`.
Model read_archive(const std::string& path, uint64_t max_bytes);

}  // namespace lamina::internal::exported
