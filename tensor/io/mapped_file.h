#pragma once

#include <lamina/tensor/core/storage.h>

namespace lamina::internal::io {

/// The whole of an open file as read-only memory, which the system reads in when it is touched. It refuses to be used
/// once the file has been written to.
Ref<Storage> map_file(int descriptor);

}  // namespace lamina::internal::io
