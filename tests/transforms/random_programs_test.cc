// Random programs under random stacks of transforms. Each transform in a stack is checked against a loop or finite
// differences of the stack below it, so no check rests on the transform that it tests.
#include <functional>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

/// A smooth operation on two earlier values. `n` is a random number for its options. It may refuse the shapes.
using Operation = Tensor (*)(const Tensor& a, const Tensor& b, int n);

int some_dim(const Tensor& x, int n) { return n % std::max(x.dim(), 1); }

#define OPERATION(...)                                                                              \
  +[]([[maybe_unused]] const Tensor& a, [[maybe_unused]] const Tensor& b, [[maybe_unused]] int n) { \
    return __VA_ARGS__;                                                                             \
  }

/// Whether `x` is on one side of a threshold that no constant of a program sits on.
Tensor is_high(const Tensor& x) { return sin(5 * sum(x)) > 0.123; }

/// Each branch is NaN where the other is taken.
Tensor branching(const Tensor& a, const Tensor& b) {
  const Tensor side = where(is_high(b), 2, -2) + sin(mean(b));
  return cond(is_high(b), [&] { return sqrt(side) * a; }, [&] { return log(-side) + cos(a); });
}

Tensor looping(const Tensor& a, const Tensor& b) {
  using State = std::pair<Tensor, Tensor>;
  const auto step = [&](const State& s) { return State(s.first - 1, sin(s.second) + mean(b)); };
  const Tensor rounds = is_high(a).to(kInt64) + is_high(b);
  return while_loop([](const State& s) { return s.first > 0; }, step, State(rounds, a)).second;
}

Tensor scanning(const Tensor& a, const Tensor& b, bool reverse) {
  const auto step = [](const Tensor& h, const Tensor& x) { return std::pair(tanh(h + mean(x)), h * x); };
  return scan(step, mean(b), a, {.reverse = reverse}).second;
}

Tensor custom_sine(const Tensor& a, int n) {
  const auto op = custom_op("sine", [](const Tensor& x) { return sin(x); });
  const auto slope = [](const Tensor& t, const Tensor& /*y*/, const Tensor& x) { return t * cos(x); };
  return n % 2 == 0 ? op.with_vjp(slope)(a) : op.with_jvp(slope).with_vmap([](const Tensor& x) { return sin(x); })(a);
}

const std::array kOperations = {
    OPERATION(branching(a, b)),
    OPERATION(looping(a, b)),
    OPERATION(scanning(a, b, n % 2 == 0)),
    OPERATION(custom_sine(a, n)),
    OPERATION(checkpoint(n % 2 == 0 ? branching : looping)(a, b)),
    OPERATION(compile([&](const Tensor& x) { return sin(x) * mean(b); })(a)),
    OPERATION(custom_op("branching", branching)(a, b)),
    OPERATION(newton([&](const Tensor& x) { return 3 * x + sin(x) * tanh(mean(b)) - mean(a); }, tensor(0.0))),
    OPERATION(a + b),
    OPERATION(a - 0.5 * b),
    OPERATION(a* tanh(b)),
    OPERATION(a / (2 + cos(b))),
    OPERATION(sin(a)),
    OPERATION(pow(sigmoid(a), 1 + n % 3)),
    OPERATION(logaddexp(a, b)),
    OPERATION(where(reshape(eq(remainder(arange(a.numel()), 2), n % 2), a.shape()), a, b)),
    OPERATION([&] {
      Tensor total = cos(a);
      return total += b;
    }()),
    OPERATION(sum(a, some_dim(a, n), n % 2 == 0)),
    OPERATION(mean(a)),
    OPERATION(prod(sin(a), some_dim(a, n))),
    OPERATION(cumsum(a, some_dim(a, n))),
    OPERATION(cumprod(cos(a), some_dim(a, n))),
    OPERATION(softmax(a, some_dim(a, n))),
    OPERATION(logsumexp(a, some_dim(a, n))),
    OPERATION(cross_entropy(flatten(a), tensor(n % a.numel()))),
    OPERATION(transpose(a, some_dim(a, n), -1)),
    OPERATION(flatten(a)),
    OPERATION(unsqueeze(a, n % (a.dim() + 1))),
    OPERATION(expand(a, broadcast_shapes(a.shape(), b.shape()))),
    OPERATION(flip(a, some_dim(a, n))),
    OPERATION(roll(a, 1)),
    OPERATION(a[n % 2]),
    OPERATION(a[{kEllipsis, Slice({}, {}, 2)}]),
    OPERATION(a[tensor({n % 2, 0, -1})]),
    OPERATION(index_put(a, {n % 2}, sum(b), n % 3 == 0)),
    OPERATION(cat({a, b}, some_dim(a, n))),
    OPERATION(stack({a, b}, some_dim(a, n))),
    OPERATION(diagonal(a)),
    OPERATION(tril(a)),
    OPERATION(matmul(tanh(a), b)),
    OPERATION(einsum("i...,j->j...", tanh(a), b)),
};

/// A function, and the shapes of its arguments.
struct Program {
  Function function;
  std::vector<Shape> shapes;

  Tensors draw_arguments(Sampler& sampler) const {
    Tensors arguments(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i)
      arguments[i] = sampler.scatter(sampler.uniform(shapes[i], kFloat64, -1, 1));
    return arguments;
  }
};

Program random_program(Sampler& sampler) {
  struct Step {
    Operation operation;
    int64_t a, b;
    int n;
  };
  Program program;
  for (int i = 0; i < 3; ++i) {
    Shape shape;
    for (int64_t rank = sampler.below(3); rank > 0; --rank) shape.push_back(1 + sampler.below(3));
    program.shapes.push_back(shape);
  }
  std::vector<Step> steps;
  for (Tensors values = program.draw_arguments(sampler); steps.size() < 8;) {
    const int64_t count = std::ssize(values);
    const Step step{kOperations[sampler.below(kOperations.size())], count - 1 - sampler.below(2), sampler.below(count),
                    static_cast<int>(sampler.below(12))};
    const absl::StatusOr<Tensor> value = try_call(step.operation, values[step.a], values[step.b], step.n);
    if (!value.ok() || value->numel() > 24 || value->dim() > 3) continue;
    values.push_back(*value);
    steps.push_back(step);
  }
  program.function = [steps](Tensors values) {
    for (const Step& step : steps) values.push_back(step.operation(values[step.a], values[step.b], step.n));
    return values.back() + mean(values[values.size() - 2]);
  };
  return program;
}

Tensors replaced(Tensors arguments, int64_t index, const Tensor& value) {
  arguments[index] = value;
  return arguments;
}

/// The derivative of `f` as argument `index` moves along `direction`.
Tensor slope(const Function& f, const Tensors& x, int64_t index, const Tensor& direction) {
  constexpr double kStep = 1e-5;
  return (f(replaced(x, index, x[index] + kStep * direction)) - f(replaced(x, index, x[index] - kStep * direction))) /
         (2 * kStep);
}

/// Puts `vmap` on top of `program`, and checks it.
Program mapped(const Program& program, Sampler& sampler) {
  const int64_t size = 1 + sampler.below(3);
  const int64_t subset = 1 + sampler.below(7);
  Program result{{}, program.shapes};
  std::vector<std::optional<int>> dims(3);
  std::vector<MapDims> in_dims(3, kUnmapped);
  for (int i = 0; i < 3; ++i) {
    if ((subset >> i & 1) == 0) continue;
    const auto dim = static_cast<int>(sampler.below(std::ssize(result.shapes[i]) + 1));
    result.shapes[i].insert(result.shapes[i].begin() + dim, size);
    dims[i] = dim;
    in_dims[i] = dim;
  }
  const int out_dim = -static_cast<int>(sampler.below(2));
  result.function = vmap(
      program.function,
      {.in_dims = MapDims(std::vector(1, MapDims(in_dims))), .out_dims = out_dim, .chunk_size = 2 + sampler.below(2)});

  const Tensors batch = result.draw_arguments(sampler);
  Tensors each(size);
  for (int64_t example = 0; example < size; ++example) {
    Tensors x = batch;
    for (int i = 0; i < 3; ++i) x[i] = dims[i] ? select(x[i], dims[i].value(), example) : x[i];
    each[example] = program.function(x);
  }
  EXPECT_TRUE(matches(result.function(batch), stack(each, out_dim)));
  return result;
}

/// Puts `vjp` or `jvp` by one argument on top of `program`, and checks it.
Program differentiated(const Program& program, Sampler& sampler, bool reverse) {
  const int64_t index = sampler.below(3);
  const Function f = program.function;
  const Tensors x = program.draw_arguments(sampler);
  const Tensor direction = sampler.uniform(program.shapes[index]);
  const Tensor weights = sampler.uniform(f(x).shape());
  const Function derivative = [=](const Tensors& at) {
    const auto of_one = [&](const Tensor& value) { return f(replaced(at, index, value)); };
    if (reverse) return std::get<0>(vjp(of_one, at[index]).second(weights));
    return jvp(of_one, std::make_tuple(at[index]), std::make_tuple(direction)).second;
  };
  const Tensor expected = slope(f, x, index, direction);
  if (reverse) {
    EXPECT_TRUE(near(values_of(sum(derivative(x) * direction)), values_of(sum(expected * weights)), 1e-5));
  } else {
    EXPECT_EQ(derivative(x).shape(), expected.shape());
    EXPECT_TRUE(near(values_of(derivative(x)), values_of(expected), 1e-5));
  }
  return {derivative, program.shapes};
}

TEST(RandomPrograms, EveryTransformOfAStackAgreesWithItsDefinition) {
  for (int seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Sampler sampler(std::to_string(seed));
    Program program = random_program(sampler);
    for (int depth = 0; depth < 4; ++depth) {
      const int64_t kind = sampler.below(3);
      program = kind == 0 ? mapped(program, sampler) : differentiated(program, sampler, kind == 1);
    }
    const auto f = [&](const Tensors& x) { return Tensors{program.function(x)}; };
    Tensors arguments = program.draw_arguments(sampler);
    EXPECT_TRUE(compiles_faithfully(f, arguments));
    Tensor& spoiled = arguments[sampler.below(3)];
    spoiled = where(spoiled > 0.5, seed % 2 == 0 ? NAN : INFINITY, spoiled);
    EXPECT_TRUE(compiles_faithfully(f, arguments));
  }
}

}  // namespace
}  // namespace lamina::test
