#include "sweep/subject.h"

#include <cctype>
#include <map>
#include <numeric>

namespace lamina::test {
namespace {

/// Arguments of which only the shapes matter.
Tensors sample_of(const std::vector<Input>& inputs) {
  Sampler sampler("shapes");
  Tensors arguments;
  arguments.reserve(inputs.size());
  for (const Input& input : inputs) arguments.push_back(draw(sampler, input));
  return arguments;
}

}  // namespace

std::vector<Input> with_weights(const Subject& subject) {
  std::vector<Input> inputs = subject.inputs;
  for (const Tensor& y : subject.f(sample_of(subject.inputs))) {
    if (is_floating(y)) inputs.push_back(between(-1, 1, y.shape()));
  }
  return inputs;
}

Subject reverse(const Subject& subject) {
  const auto f = [subject](const Tensors& all) {
    const Subset tracked = floating_positions(subject.inputs);
    size_t next = subject.inputs.size();
    auto [cotangents, pullback] =
        vjp(restricted(subject.f, picked(all, first_positions(next)), tracked), picked(all, tracked));
    for (Tensor& y : cotangents) y = is_floating(y) ? all[next++] : y;
    return std::get<0>(pullback(cotangents));
  };
  return {f, with_weights(subject)};
}

Subject forward(const Subject& subject) {
  const Subset tracked = floating_positions(subject.inputs);
  const auto f = [subject, tracked](const Tensors& all) {
    const auto tangents = all.begin() + std::ssize(subject.inputs);
    return jvp(restricted(subject.f, Tensors(all.begin(), tangents), tracked), std::make_tuple(picked(all, tracked)),
               std::make_tuple(Tensors(tangents, all.end())))
        .second;
  };
  std::vector<Input> inputs = subject.inputs;
  for (const Tensor& x : picked(sample_of(subject.inputs), tracked)) inputs.push_back(between(-1, 1, x.shape()));
  return {f, inputs};
}

Subset first_positions(size_t count) {
  Subset positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

Subset floating_positions(const std::vector<Input>& inputs) {
  Subset positions = first_positions(inputs.size());
  std::erase_if(positions, [&](size_t i) { return !is_floating_point(inputs[i].dtype); });
  return positions;
}

Tensors picked(const Tensors& tensors, const Subset& subset) {
  Tensors chosen;
  chosen.reserve(subset.size());
  for (const size_t i : subset) chosen.push_back(tensors[i]);
  return chosen;
}

Tensors replaced(Tensors tensors, const Subset& subset, const Tensors& replacements) {
  for (size_t i = 0; i < subset.size(); ++i) tensors[subset[i]] = replacements[i];
  return tensors;
}

Function restricted(const Function& f, const Tensors& arguments, const Subset& subset) {
  return [=](const Tensors& chosen) { return f(replaced(arguments, subset, chosen)); };
}

Tensors converted(Tensors tensors, DType dtype) {
  for (Tensor& x : tensors) x = is_floating(x) ? x.to(dtype) : x;
  return tensors;
}

std::vector<NamedRow> named_rows(bool only_floating) {
  std::map<std::string, int> counts;
  std::vector<NamedRow> rows;
  for (const Row& row : all_rows()) {
    std::string name = row.name;
    std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
    const std::string number = std::to_string(counts[name]++);
    name.append("_").append(number);
    if (!only_floating || !floating_positions(row.inputs).empty()) rows.push_back({name, &row});
  }
  return rows;
}

}  // namespace lamina::test
