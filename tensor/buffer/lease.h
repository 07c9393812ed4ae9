#pragma once

#include <lamina/tensor/core/tensor.h>

// Tensors that view memory which can be written, and that throw once it has been.
namespace lamina::internal {

/// A tensor of the same memory as `elements`, which it keeps alive. Views of that tensor share its lease.
Tensor lend(const Tensor& elements);

/// Ends every lease in the process that shares a byte with `written`, or that cannot be shown not to.
void revoke_leases(const Tensor& written);

}  // namespace lamina::internal
