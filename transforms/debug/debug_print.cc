#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/transforms/debug/debug_print.h>
#include <iostream>

#include <ostream>
#include <string>

namespace lamina {

using namespace internal;

void debug_print(std::string_view label, const Tensor& x) { debug_print(label, x, std::cerr); }

void debug_print(std::string_view label, const Tensor& x, std::ostream& out) {
  const Call call("debug_print");
  // No graph is ever run on the meta device.
  const bool is_shape_only = is_staging() && x.device() == kMeta;
  apply_to_all(Print{std::string(label), &out, {x.dim()}}, {is_shape_only ? x.to(kMeta) : x});
}

}  // namespace lamina
