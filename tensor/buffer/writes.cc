#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/buffer/writes.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>

#include <array>
#include <optional>

namespace lamina {

using namespace internal;

namespace {

const char* kind_with_article(Scalar number) {
  if (is_complex(number.dtype())) return "a complex";
  return is_floating_point(number.dtype()) ? "a floating" : "an integer";
}

Tensor number_for(const Buffer& out, Operand&& number) {
  if (result_type(BufferAccess::elements(out), number) != out.dtype()) {
    fail("cannot write ", kind_with_article(*number.scalar()), " number to a Buffer of ", out.dtype(), ".");
  }
  return std::move(number).to(computing_dtype(out.dtype()));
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

/// Without a function, this copies.
void write(const Buffer& out, Use use, std::optional<Binary::Function> function, std::span<const Tensor> inputs) {
  if (function && !backend::has_kernel(*function, computing_dtype(out.dtype())))
    fail("does not take a Buffer of ", out.dtype(), ".");
  check_no_overlap(out);
  record_use(out, use);
  if (out.device() == kMeta) return;
  const Tensor& elements = BufferAccess::elements(out);
  if (!function) return backend::copy_into(elements, inputs[0]);
  if (!is_half(out.dtype())) return backend::binary_into(elements, *function, inputs);
  const Tensor wide = uninitialized(out.shape(), kFloat32);
  backend::binary_into(wide, *function,
                       std::array{backend::contiguous(inputs[0], kFloat32), backend::contiguous(inputs[1], kFloat32)});
  backend::copy_into(elements, wide);
}

void binary_into(const char* name, Binary::Function function, const Buffer& out, Operand&& a, Operand&& b) {
  const Call call(name);
  const std::array inputs{input_for(out, std::move(a)), input_for(out, std::move(b))};
  write(out, Use::kWrite, function, inputs);
}

void update(const char* name, Binary::Function function, const Buffer& buffer, Operand&& x) {
  const Call call(name);
  const std::array inputs{BufferAccess::elements(buffer), input_for(buffer, std::move(x))};
  write(buffer, Use::kReadWrite, function, inputs);
}

}  // namespace

void copy_into(const Buffer& out, Operand source) {
  const Call call("copy_into");
  write(out, Use::kWrite, std::nullopt, std::array{input_for(out, std::move(source))});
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
