#include <lamina/functorch/taylor/series.h>
#include <lamina/tensor/ops/factories.h>

namespace lamina::internal {

Tensors packed(const SeriesList& list, const Flags& moving, int order) {
  Tensors tensors;
  for (size_t i = 0; i < list.size(); ++i) {
    const auto& [value, terms] = list[i];
    tensors.push_back(value);
    for (int k = 0; moving[i] && k < order; ++k) {
      const bool is_given = k < std::ssize(terms) && terms[k].defined();
      tensors.push_back(is_given ? terms[k] : everywhere(0, value.shape(), value.dtype()));
    }
  }
  return tensors;
}

SeriesList unpacked(const Tensors& tensors, const Flags& moving, int order) {
  SeriesList list;
  for (size_t next = 0; const bool moves : moving) {
    list.push_back({tensors[next], sublist(tensors, next + 1, moves ? order : 0)});
    next += 1 + list.back().terms.size();
  }
  return list;
}

ResultTypes packed_types(const ResultTypes& values, const Flags& moving, int order) {
  ResultTypes types;
  for (size_t i = 0; i < values.size(); ++i) {
    const int copies = moving[i] ? 1 + order : 1;
    types.resize(types.size() + copies, values[i]);
  }
  return types;
}

}  // namespace lamina::internal
