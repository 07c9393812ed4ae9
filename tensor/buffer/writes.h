#pragma once

#include <lamina/tensor/buffer/buffer.h>
#include <lamina/tensor/ops/operand.h>

// Operations that write into a buffer. A tensor operand must broadcast to its shape, have its dtype and device, share
// no memory with it, and wear no transform's wrapper. An operation that throws has written nothing.
namespace lamina {

/// Copies a tensor, or fills with a number.
void copy_into(const Buffer& out, Operand source);

/// Writes `add(a, b)` and so on, without a temporary. `div_into` needs a floating buffer.
void add_into(const Buffer& out, Operand a, Operand b);
void sub_into(const Buffer& out, Operand a, Operand b);
void mul_into(const Buffer& out, Operand a, Operand b);
void div_into(const Buffer& out, Operand a, Operand b);
void maximum_into(const Buffer& out, Operand a, Operand b);
void minimum_into(const Buffer& out, Operand a, Operand b);

/// Reads and writes each element in place.
void operator+=(const Buffer& buffer, Operand x);
void operator-=(const Buffer& buffer, Operand x);
void operator*=(const Buffer& buffer, Operand x);
void operator/=(const Buffer& buffer, Operand x);

}  // namespace lamina
