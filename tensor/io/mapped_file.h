#pragma once

#include <lamina/tensor/core/storage.h>

#include <string>

namespace lamina::internal::io {

/// The whole of an open file as read-only memory, which the system reads in when it is touched. It refuses to be used
/// once the file at `path` has been written to.
Ref<Storage> map_file(int descriptor, const std::string& path);

}  // namespace lamina::internal::io
