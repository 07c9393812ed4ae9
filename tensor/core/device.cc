#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/device.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

#include <ostream>

namespace lamina {

using namespace internal;

std::string to_string(Device device) { return device == kCpu ? "cpu" : "meta"; }

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

Device Tensor::device() const {
  const Wrapper* wrapper = wrapper_of(*this);
  if (wrapper != nullptr) return wrapper->device();
  return impl().form() == Form::kShapeOnly ? kMeta : kCpu;
}

Tensor Tensor::to(Device device) const {
  const Call call("to");
  if (device == kMeta) return shape_only(shape(), dtype());
  if (this->device() == kMeta) fail(Cause::kFailedPrecondition, "a tensor on the meta device has no elements to move.");
  return *this;
}

}  // namespace lamina
