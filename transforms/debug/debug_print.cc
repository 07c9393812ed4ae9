#include <lamina/functorch/vmap_level.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/debug/debug_print.h>

#include <iostream>
#include <span>

namespace lamina {

using namespace internal;

namespace {

void print_examples(std::string_view label, const Tensor& values, std::span<VmapLevel* const> levels,
                    const std::string& place, std::ostream& out) {
  if (levels.empty()) {
    out << label << (place.empty() ? "" : " (" + place + ")") << ": " << values << "\n";
    return;
  }
  const DenseTensor& all = dense(values);
  for (int64_t example = 0; example < all.shape()[0]; ++example) {
    std::string inner = place;
    for (const Numbering& numbering : levels[0]->examples().numberings) {
      inner += (inner.empty() ? "example " : ", example ") + std::to_string(numbering[example]);
      inner += " at level " + std::to_string(numbering.level);
    }
    const Tensor one = all.view(without_dim(all.shape(), 0), without_dim(all.strides(), 0), example * all.strides()[0]);
    print_examples(label, one, levels.subspan(1), inner, out);
  }
}

}  // namespace

void debug_print(std::string_view label, const Tensor& x) { debug_print(label, x, std::cerr); }

void debug_print(std::string_view label, const Tensor& x, std::ostream& out) {
  const Call call("debug_print");
  const AllExamples all = all_examples(x);
  print_examples(label, all.values, all.levels, "", out);
}

}  // namespace lamina
