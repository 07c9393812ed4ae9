#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/buffer/writes.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/map.h>

#include <array>

namespace lamina {

using namespace internal;

namespace {

Tensor number_for(const Buffer& out, Operand&& number) {
  if (result_type(BufferAccess::elements(out), number) != out.dtype()) {
    fail("cannot write ", is_floating_point(number.scalar()->dtype()) ? "a floating" : "an integer",
         " number to a Buffer of ", out.dtype(), ".");
  }
  return std::move(number).to(out.dtype());
}

/// `operand` as a plain tensor that can be read while `out` is written.
Tensor input_for(const Buffer& out, Operand&& operand) {
  if (operand.scalar()) return number_for(out, std::move(operand));
  Tensor x = read_operand(operand.tensor());
  if (x.dtype() != out.dtype()) {
    fail("got a tensor of ", x.dtype(), " for a Buffer of ", out.dtype(), ". Convert it with to().");
  }
  if (x.device() != out.device()) {
    fail("got a tensor on ", to_string(x.device()), " for a Buffer on ", to_string(out.device()), ".");
  }
  if (broadcast_shapes(x.shape(), out.shape()) != out.shape()) {
    fail("shape ", x.shape(), " does not broadcast to the Buffer's shape ", out.shape(), ".");
  }
  check_no_overlap(out, x);
  return x;
}

cpu::TileKernel kernel_for(const Buffer& out, Binary::Function function) {
  const cpu::TileKernel kernel = cpu::binary_kernel(function, out.dtype());
  if (kernel == nullptr) fail("does not take a Buffer of ", out.dtype(), ".");
  return kernel;
}

/// Without a kernel, this copies.
void write(const Buffer& out, Use use, cpu::TileKernel kernel, std::span<const Tensor> inputs) {
  check_no_overlap(out);
  record_use(out, use);
  if (out.device() == kCpu) cpu::map_into(BufferAccess::elements(out), kernel, inputs);
}

void binary_into(const char* name, Binary::Function function, const Buffer& out, Operand&& a, Operand&& b) {
  const Call call(name);
  const std::array inputs{input_for(out, std::move(a)), input_for(out, std::move(b))};
  write(out, Use::kWrite, kernel_for(out, function), inputs);
}

void update(const char* name, Binary::Function function, const Buffer& buffer, Operand&& x) {
  const Call call(name);
  const std::array inputs{BufferAccess::elements(buffer), input_for(buffer, std::move(x))};
  write(buffer, Use::kReadWrite, kernel_for(buffer, function), inputs);
}

}  // namespace

void copy_into(const Buffer& out, Operand source) {
  const Call call("copy_into");
  write(out, Use::kWrite, nullptr, std::array{input_for(out, std::move(source))});
}

#define LAMINA_DEFINE(name, id)                                      \
  void name(const Buffer& out, Operand a, Operand b) {               \
    binary_into(#name, Binary::id, out, std::move(a), std::move(b)); \
  }
LAMINA_DEFINE(add_into, kAdd)
LAMINA_DEFINE(sub_into, kSub)
LAMINA_DEFINE(mul_into, kMul)
LAMINA_DEFINE(div_into, kDiv)
LAMINA_DEFINE(maximum_into, kMaximum)
LAMINA_DEFINE(minimum_into, kMinimum)
#undef LAMINA_DEFINE

void operator+=(const Buffer& buffer, Operand x) { update("operator+=", Binary::kAdd, buffer, std::move(x)); }
void operator-=(const Buffer& buffer, Operand x) { update("operator-=", Binary::kSub, buffer, std::move(x)); }
void operator*=(const Buffer& buffer, Operand x) { update("operator*=", Binary::kMul, buffer, std::move(x)); }
void operator/=(const Buffer& buffer, Operand x) { update("operator/=", Binary::kDiv, buffer, std::move(x)); }

}  // namespace lamina
