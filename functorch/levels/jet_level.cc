#include <lamina/functorch/levels/jet_level.h>
#include <lamina/functorch/taylor/expansion.h>

#include <string>
#include <utility>

namespace lamina::internal {
namespace {

class SeriesTensor final : public Wrapper {
 public:
  SeriesTensor(Interpreter& level, Series series)
      : Wrapper(level, Shape(series.value.shape()), std::move(series.value)), terms(std::move(series.terms)) {}

  int derivative_order() const override { return static_cast<int>(terms.size()); }
  bool is_transparent() const override { return true; }
  std::string describe() const override { return "GradTrackingTensor(level=" + std::to_string(interpreter().level()); }

  Tensors terms;
};

}  // namespace

Tensor JetLevel::wrap(Series series) {
  series.terms.resize(series.moves() ? order_ : 0);
  return TensorAccess::make<SeriesTensor>(*this, std::move(series));
}

Series JetLevel::unwrap(Tensor x) const {
  const auto* wrapper = own_wrapper<SeriesTensor>(x);
  return wrapper != nullptr ? Series{wrapper->value(), wrapper->terms} : Series{std::move(x)};
}

SeriesList JetLevel::expand(Primitive primitive, const SeriesList& operands) {
  return expand_primitive(primitive, operands, order_);
}

TensorList JetLevel::process(Primitive primitive, std::span<Tensor> operands) {
  SeriesList series;
  for (Tensor& operand : operands) series.push_back(unwrap(std::move(operand)));
  TensorList results;
  for (Series& result : expand(primitive, series)) results.push_back(wrap(std::move(result)));
  return results;
}

SeriesList expand_through(const LeafFunction& f, const SeriesList& operands, int order) {
  const Running<JetLevel> level("jet", order);
  Tensors arguments;
  for (const Series& operand : operands) arguments.push_back(operand.moves() ? level->wrap(operand) : operand.value);
  SeriesList results;
  for (Tensor& result : f(arguments)) results.push_back(level->unwrap(std::move(result)));
  return results;
}

}  // namespace lamina::internal
