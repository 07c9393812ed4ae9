#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/buffer/lease.h>
#include <lamina/tensor/buffer/memory.h>
#include <lamina/tensor/buffer/overlap.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {
namespace {

Footprint footprint_of(const Buffer& buffer) { return Footprint(dense(BufferAccess::elements(buffer))); }

void refuse_overlap(Overlap overlap, const Buffer& written, const char* other, const char* remedy) {
  if (overlap == Overlap::kNone) return;
  const std::string subject =
      "the written Buffer, of shape " + to_string(written.shape()) + " and strides " + to_string(written.strides());
  if (overlap == Overlap::kSome) fail(subject, ", overlaps ", other, ". ", remedy);
  fail(Cause::kResourceExhausted, "could not tell in ", kOverlapWorkLimit, " steps whether ", subject, ", overlaps ",
       other, ". ", remedy);
}

}  // namespace

Tensor read_operand(Tensor x) {
  while (const Wrapper* wrapper = live_wrapper(x)) {
    if (wrapper->interpreter().is_visible()) {
      fail(Cause::kFailedPrecondition, "got a tensor that ", wrapper->interpreter().name(),
           " has wrapped, and a transform cannot follow it through raw memory. Return it from the function first, or "
           "do this inside a custom_op.");
    }
    wrapper->check_readable();
    x = Wrapper::peel(std::move(x));
  }
  dense(x).storage().check_unchanged();
  return x;
}

void check_addressable(const Tensor& x, DType dtype) {
  if (x.device() == kMeta) fail(Cause::kFailedPrecondition, "the meta device has no elements to point at.");
  if (x.dtype() != dtype) fail("asks for ", dtype, " elements, but they are ", x.dtype(), ".");
}

void record_use(const Buffer& buffer, Use use) {
  if (buffer.device() == kMeta) return;
  // Operations that were put off may read what is about to change.
  if (use != Use::kRead && Interpreter::capturing() != nullptr) Interpreter::capturing()->notice_write();
  const Tensor& elements = BufferAccess::elements(buffer);
  if (use != Use::kWrite) check_written(elements);
  if (use == Use::kWrite) note_written(elements);
  if (use != Use::kRead) revoke_leases(elements);
}

void check_no_overlap(const Buffer& written) {
  refuse_overlap(footprint_of(written).overlap_with_itself(), written, "itself",
                 "Write to a part in which each element has its own address.");
}

void check_no_overlap(const Buffer& written, const Tensor& operand) {
  refuse_overlap(footprint_of(written).overlap_with(Footprint(dense(operand))), written, "an operand",
                 "Read from a snapshot(), or update in place with += and its kin.");
}

}  // namespace lamina::internal
