// Dependence through sums of products. A factor that is known to be zero drops its terms.

#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/sparse/dependence_rules.h>

#include <algorithm>
#include <array>

namespace lamina::internal {
namespace {

/// Where a factor can be other than zero, in row-major order, or nothing if everywhere.
std::vector<uint8_t> marks_of(const Tensor& support) {
  return support.defined() ? support.to(kUInt8).to_vector<uint8_t>() : std::vector<uint8_t>();
}

/// `x`, whose dims have `labels`, with one dim for each group of them.
Tensor by_groups(const Tensor& x, const Dims& labels, const std::array<Dims, 3>& groups) {
  Dims order;
  Shape shape;
  for (const Dims& group : groups) {
    shape.push_back(1);
    for (const int label : group) {
      order.push_back(static_cast<int>(std::ranges::find(labels, label) - labels.begin()));
      shape.back() *= x.size(order.back());
    }
  }
  return reshape(permute(x, order), shape);
}

Dependence through_factor(const Contract& p, const DependenceStep& step, int moving) {
  const Facts& x = step.operands[moving];
  if (x.dependence == nullptr) return nullptr;
  const Dims& own_labels = moving == 0 ? p.lhs : p.rhs;
  const Dims& other_labels = moving == 0 ? p.rhs : p.lhs;
  Dims batch, own, other, summed;
  for (const int label : own_labels) {
    if (!contains(other_labels, label)) {
      own.push_back(label);
    } else if (contains(p.result, label)) {
      batch.push_back(label);
    } else {
      summed.push_back(label);
    }
  }
  for (const int label : other_labels) {
    if (!contains(own_labels, label)) other.push_back(label);
  }
  const Tensor support = support_of(step.operands[1 - moving]);
  const std::vector<uint8_t> marks =
      marks_of(support.defined() ? by_groups(support, other_labels, {batch, other, summed}) : support);
  const Tensor terms = by_groups(step.algebra.numbers(x.type.shape), own_labels, {batch, own, summed});
  const Tensor sums = by_groups(step.algebra.numbers(step.shape), p.result, {batch, other, own});
  const std::vector<int64_t> sources = terms.to_vector<int64_t>();
  const std::vector<int64_t> destinations = sums.to_vector<int64_t>();
  const int64_t others = sums.size(1);
  const int64_t owns = sums.size(2);
  const int64_t length = terms.size(2);

  Uniter& uniter = step.algebra.uniter();
  std::vector<IndexSet> sets(destinations.size());
  std::vector<int64_t> counted;
  for (int64_t line = 0; line < sums.size(0) * others; ++line) {
    // If the other factor has no known zeros, all its lines give the same sets.
    if (marks.empty() && line % others > 0) {
      for (int64_t i = 0; i < owns; ++i)
        sets[destinations[line * owns + i]] = sets[destinations[(line - 1) * owns + i]];
      continue;
    }
    counted.clear();
    for (int64_t k = 0; k < length; ++k) {
      if (marks.empty() || marks[line * length + k] != 0) counted.push_back(k);
    }
    for (int64_t i = 0; i < owns; ++i) {
      for (const int64_t k : counted) uniter.add((*x.dependence)[sources[(line / others * owns + i) * length + k]]);
      sets[destinations[line * owns + i]] = uniter.take();
    }
  }
  return shared(std::move(sets));
}

/// Each way in which a window joins a place of the input, a tap and a place of the output.
struct Ties {
  explicit Ties(const Windows& windows) {
    for (const WindowAxis& axis : windows) {
      std::array<std::vector<int64_t>, 3> longer;
      for (size_t tie = 0; tie < places[0].size(); ++tie) {
        for (int64_t pair = 0; pair < axis.output * axis.taps; ++pair) {
          const int64_t output = pair / axis.taps;
          const int64_t tap = pair % axis.taps;
          const int64_t input = output * axis.stride + tap * axis.dilation - axis.before;
          if (input < 0 || input >= axis.input) continue;
          longer[0].push_back(places[0][tie] * axis.input + input);
          longer[1].push_back(places[1][tie] * axis.taps + tap);
          longer[2].push_back(places[2][tie] * axis.output + output);
        }
      }
      places = std::move(longer);
      sizes = {sizes[0] * axis.input, sizes[1] * axis.taps, sizes[2] * axis.output};
    }
  }

  /// Both are by `Convolution::Part`.
  std::array<std::vector<int64_t>, 3> places = {{{0}, {0}, {0}}};
  std::array<int64_t, 3> sizes = {1, 1, 1};
};

/// The channels of a convolution. A position has three counts: an output channel of a group, an example, and an input
/// channel of a group. The input lacks the first, the weight the second and the output the third, so the count that a
/// `Convolution::Part` lacks has that part's number.
class Channels {
 public:
  struct Position {
    int64_t sample, group;
    std::array<int64_t, 3> counts;
  };

  Channels(const Convolution& p, const DependenceStep& step) : groups_(p.groups) {
    shapes_[p.result] = step.shape;
    for (const int i : {0, 1}) shapes_[p.part_of(i)] = step.operands[i].type.shape;
    sizes_ = {shapes_[Convolution::kWeight][1] / groups_, shapes_[Convolution::kInput][1],
              shapes_[Convolution::kWeight][2]};
  }

  int64_t size_without(int part) const { return sizes_[part]; }

  /// The number of the plane of `part` that is at a position, and the reverse.
  int64_t plane(int part, const Position& at) const {
    const auto [out, example, in] = at.counts;
    const int64_t sample = shapes_[part][0] == 1 ? 0 : at.sample;
    if (part == Convolution::kWeight) return ((sample * groups_ + at.group) * sizes_[0] + out) * sizes_[2] + in;
    const int64_t group = (sample * sizes_[1] + example) * groups_ + at.group;
    return part == Convolution::kInput ? group * sizes_[2] + in : group * sizes_[0] + out;
  }

  Position position(int part, int64_t plane) const {
    const auto take = [&](int64_t size) { return std::exchange(plane, plane / size) % size; };
    Position at{};
    if (part != Convolution::kOutput) at.counts[2] = take(sizes_[2]);
    if (part != Convolution::kInput) at.counts[0] = take(sizes_[0]);
    at.group = take(groups_);
    if (part != Convolution::kWeight) at.counts[1] = take(sizes_[1]);
    at.sample = plane;
    return at;
  }

 private:
  int64_t groups_;
  std::array<Shape, 3> shapes_;
  std::array<int64_t, 3> sizes_{};
};

Dependence through_part(const Convolution& p, const DependenceStep& step, int moving) {
  const Dependence& source = step.operands[moving].dependence;
  if (source == nullptr) return nullptr;
  const std::vector<uint8_t> marks = marks_of(support_of(step.operands[1 - moving]));
  const Ties ties(p.windows);
  const Groups ties_at(ties.places[p.result], ties.sizes[p.result]);
  const Channels channels(p, step);
  std::vector<IndexSet> sets(numel_of(step.shape));
  for (int64_t i = 0; i < std::ssize(sets); ++i) {
    Channels::Position at = channels.position(p.result, i / ties.sizes[p.result]);
    for (int64_t& summed = at.counts[p.result]; summed < channels.size_without(p.result); ++summed) {
      for (const int64_t tie : ties_at[i % ties.sizes[p.result]]) {
        const auto element = [&](int part) {
          return channels.plane(part, at) * ties.sizes[part] + ties.places[part][tie];
        };
        if (marks.empty() || marks[element(p.part_of(1 - moving))] != 0)
          step.algebra.uniter().add((*source)[element(p.part_of(moving))]);
      }
    }
    sets[i] = step.algebra.uniter().take();
  }
  return shared(std::move(sets));
}

}  // namespace

Dependence dependence_rule(const Contract& p, const DependenceStep& step) {
  return step.algebra.united(through_factor(p, step, 0), through_factor(p, step, 1));
}

Dependence dependence_rule(const Convolution& p, const DependenceStep& step) {
  return step.algebra.united(through_part(p, step, 0), through_part(p, step, 1));
}

Dependence dependence_rule(const SumPool& p, const DependenceStep& step) {
  const Ties ties(p.windows);
  const int from = p.transposed ? Convolution::kOutput : Convolution::kInput;
  const int to = p.transposed ? Convolution::kInput : Convolution::kOutput;
  const Facts& x = step.operands[0];
  const Shape planes(step.shape.begin(), step.shape.begin() + 2);
  const Shape spread = joined(planes, Shape(x.type.shape.begin() + 2, x.type.shape.end()));
  const Dependence source = step.algebra.spread(x.dependence, x.type.shape, spread);
  const Groups ties_at(ties.places[to], ties.sizes[to]);
  const Dependence choice = step.operands.size() > 1 ? step.algebra.everything(step.operands[1].dependence) : nullptr;
  std::vector<IndexSet> sets(numel_of(step.shape));
  for (int64_t i = 0; source != nullptr && i < std::ssize(sets); ++i) {
    for (const int64_t tie : ties_at[i % ties.sizes[to]])
      step.algebra.uniter().add((*source)[i / ties.sizes[to] * ties.sizes[from] + ties.places[from][tie]]);
    sets[i] = step.algebra.uniter().take();
  }
  return step.algebra.united(shared(std::move(sets)), step.algebra.spread(choice, {}, step.shape));
}

}  // namespace lamina::internal
