// The interpreter stack: introspection, and the cases in which levels get confused.
#include <cmath>
#include <sstream>
#include <thread>

#include "support/checks.h"

namespace lamina::test {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;
using Binary = std::function<Tensor(const Tensor&, const Tensor&)>;

/// Such as "G2 B1".
std::string spelled(const Tensor& x) {
  std::string text;
  for (const TensorLayer& layer : layers(x)) {
    text += text.empty() ? "" : " ";
    text += layer.kind == LayerKind::kBatched ? 'B' : 'G';
    text += std::to_string(layer.level);
  }
  return text.empty() ? "plain" : text;
}

Unary reverse(const Unary& f) { return grad(f); }

Unary forward(const Unary& f) {
  return [f](const Tensor& x) { return jvp(f, std::make_tuple(x), std::make_tuple(ones_like(x))).second; };
}

Binary mapped(const Binary& f) { return vmap(f, {.in_dims = {0, kUnmapped}}); }

TEST(Introspection, MatchesTheTableOfWrappers) {
  std::string seen;
  const Binary f = [&](const Tensor& x, const Tensor& y) {
    seen = spelled(x) + ", " + spelled(y);
    return sum(x * y);
  };
  const auto inside = [&](const Binary& transformed, const Shape& shape) {
    transformed(ones(shape), ones({}));
    return seen;
  };
  EXPECT_EQ(inside(f, {}), "plain, plain");
  EXPECT_EQ(inside(mapped(f), {2}), "B1, plain");
  EXPECT_EQ(inside(grad(f), {2}), "G1, G1");
  EXPECT_EQ(inside(mapped(grad(f)), {2}), "G2 B1, G2");
  EXPECT_EQ(inside(grad(vmap(f, {.in_dims = {0, kUnmapped}})), {2}), "B2 G1, G1");
  EXPECT_EQ(inside(mapped(mapped(f)), {2, 3}), "B2 B1, plain");
  EXPECT_EQ(inside(grad(grad(f)), {}), "G2 G1, G2 G1");
}

TEST(Introspection, DescribesTheOutermostWrapperOrAllOfThem) {
  const Unary f = [](const Tensor& x) {
    EXPECT_TRUE(is_gradtracking(x) && is_functorch_tensor(x) && !is_batched(x));
    EXPECT_TRUE(is_batched_at_any_level(x) && is_gradtracking_at_any_level(x));
    EXPECT_EQ(level(x), 2);
    EXPECT_EQ(batch_dim(x), std::nullopt);
    EXPECT_EQ(current_level(), 2);
    EXPECT_EQ(x.shape(), Shape(2));

    const Tensor below = unwrap(x);
    EXPECT_TRUE(is_batched(below) && is_functorch_tensor(below) && !is_gradtracking_at_any_level(below));
    EXPECT_EQ(batch_dim(below), 1);
    EXPECT_EQ(unwrap(below).shape(), Shape(2, 3));
    EXPECT_EQ(layers(x), (std::vector<TensorLayer>{{LayerKind::kGradTracking, 2}, {LayerKind::kBatched, 1, 1}}));
    EXPECT_EQ(interpreter_stack(),
              (std::vector<ActiveTransform>{{TransformKind::kVmap, 1}, {TransformKind::kGrad, 2}}));
    EXPECT_EQ(spelled(ones({2}) * 2), "plain");
    return sum(x);
  };
  const Tensor result = vmap(reverse(f), {.in_dims = 1})(ones({2, 3}));
  EXPECT_FALSE(is_functorch_tensor(result) || is_batched_at_any_level(result));
  EXPECT_EQ(level(result), std::nullopt);
  EXPECT_EQ(current_level(), std::nullopt);
  EXPECT_TRUE(matches(unwrap(result), ones({3, 2})));
}

TEST(Introspection, PrintsWrappersAndLevels) {
  std::ostringstream out;
  vmap(forward([&](const Tensor& x) {
    out << is_gradtracking(x) << ' ' << interpreter_stack().back() << ' ' << layers(x).back() << '\n' << x;
    return x;
  }))(tensor({1.0, 2}));
  EXPECT_EQ(out.str(),
            "1 jvp(level=2) Batched(level=1, batch_dim=0)\n"
            "GradTrackingTensor(level=2, value=\n"
            "  BatchedTensor(level=1, batch_dim=0, value=\n"
            "    tensor([1., 2.], dtype=float64)))");
}

TEST(Stack, NestedDerivativesDoNotConfuseTheirPerturbations) {
  for (const auto outer : {reverse, forward}) {
    for (const auto inner : {reverse, forward}) {
      const Unary f = [&](const Tensor& x) { return x * inner([&](const Tensor& y) { return x + y; })(tensor(1.0)); };
      EXPECT_TRUE(holds(outer(f)(tensor(1.0)), {}, {1}));
    }
  }
}

TEST(Stack, DerivativesNestToThirdOrderInEveryMix) {
  const Unary f = [](const Tensor& x) { return x * sin(x); };
  const auto third = [](double x) { return -3 * std::sin(x) - x * std::cos(x); };
  for (int mix = 0; mix < 8; ++mix) {
    Unary derivative = f;
    for (const int bit : {1, 2, 4}) derivative = (mix & bit) != 0 ? forward(derivative) : reverse(derivative);
    EXPECT_TRUE(holds(vmap(derivative)(tensor({0.5, 2})), {2}, {third(0.5), third(2)})) << mix;
  }
}

TEST(Stack, APlainAccumulatorTakesBatchedValues) {
  const Unary f = [](const Tensor& x) {
    Tensor total = zeros({2});
    total += x;
    return total;
  };
  EXPECT_TRUE(holds(vmap(f)(tensor({{1.0F, 2}, {3, 4}})), {2, 2}, {1, 2, 3, 4}));
}

TEST(Stack, CompoundAssignmentLeavesSavedValuesAlone) {
  const Unary f = [](const Tensor& x) {
    Tensor y = exp(x);
    y += 1;
    y *= y;
    return y;
  };
  for (const auto mode : {reverse, forward}) EXPECT_TRUE(holds(mode(f)(tensor(1.0)), {}, {2 * (M_E + 1) * M_E}));
}

TEST(Stack, ABatchedIndexPicksForEachExample) {
  const Binary pick = [](const Tensor& w, const Tensor& i) { return w[i]; };
  const Tensor gradients = vmap(grad(pick), {.in_dims = {kUnmapped, 0}})(ones({3}), tensor({2, 0}));
  EXPECT_TRUE(holds(gradients, {2, 3}, {0, 0, 1, 1, 0, 0}));
}

TEST(Stack, ATensorLeakedFromVmapIsAnError) {
  Tensor leaked;
  vmap(Unary([&](const Tensor& x) { return leaked = x; }))(ones({3}));
  EXPECT_ERROR(vmap(Unary([&](const Tensor& x) { return x + leaked; }))(ones({3})), "escaped from a call of vmap");
  EXPECT_ERROR(vmap(Unary([&](const Tensor& /*x*/) { return leaked; }))(ones({3})), "escaped from a call of vmap");
}

TEST(Stack, ATensorLeakedFromGradIsItsValue) {
  Tensor leaked;
  reverse([&](const Tensor& x) { return leaked = x * x; })(tensor(3.0));
  EXPECT_FALSE(is_gradtracking(leaked));
  EXPECT_TRUE(holds(reverse([&](const Tensor& x) { return x * leaked; })(tensor(3.0)), {}, {9}));
}

TEST(Stack, ATrackedTensorOnAnotherThreadIsAnError) {
  const Unary f = [](const Tensor& x) {
    absl::StatusOr<Tensor> square;
    std::thread([&] { square = try_call([&] { return x * x; }); }).join();
    if (!square.ok()) throw Error(square.status().code(), std::string(square.status().message()));
    return *square;
  };
  EXPECT_ERROR(reverse(f)(tensor(3.0)), "on another thread");
}

TEST(Stack, ThreadsRunTransformsIndependently) {
  const Tensor shared = tensor({1.0, 2});
  const auto work = [&] {
    for (int i = 0; i < 200; ++i) EXPECT_TRUE(holds(vmap(reverse(square))(shared), {2}, {2, 4}));
  };
  const std::jthread first(work);
  const std::jthread second(work);
}

TEST(Stack, DetachStopsBothModes) {
  for (const auto mode : {reverse, forward}) {
    EXPECT_TRUE(holds(mode([](const Tensor& x) { return x * detach(x * x); })(tensor(2.0)), {}, {4}));
  }
}

TEST(Stack, DetachedValuesCanBeReadInsideGrad) {
  const Unary f = [](const Tensor& x) {
    EXPECT_EQ(detach(x).to_vector<double>(), Numbers{3});
    EXPECT_TRUE(x == tensor(3.0) && allclose(x, tensor(3.0)));
    return x * detach(x).item<double>();
  };
  for (const auto mode : {reverse, forward}) EXPECT_TRUE(holds(mode(f)(tensor(3.0)), {}, {3}));
}

TEST(Stack, ReadingAValueInsideVmapPointsToWhere) {
  const Unary f = [](const Tensor& x) {
    EXPECT_ERROR(x.to_vector<double>(), "inside vmap");
    EXPECT_ERROR(x == ones({}), "inside vmap");
    EXPECT_ERROR(allclose(x, x), "inside vmap");
    return x.item<double>() > 0 ? x : -x;
  };
  EXPECT_ERROR(vmap(f)(ones({2})), "use where or cond");
  EXPECT_ERROR(vmap(reverse(f))(ones({2})), "use where or cond");
}

TEST(Stack, ABatchOfNoneWorksChunkedOrNot) {
  const Unary f = [](const Tensor& x) { return amax(softmax(x, 0)); };
  for (const std::optional<int64_t> chunk_size : {std::optional<int64_t>(), {2}}) {
    EXPECT_EQ(vmap(reverse(f), {.chunk_size = chunk_size})(zeros({0, 3})).shape(), Shape(0, 3));
    EXPECT_EQ(grad(vmap(f, {.chunk_size = chunk_size}))(zeros({0, 3})).shape(), Shape(0, 3));
  }
}

TEST(Stack, DtypesPromoteOnLogicalShapes) {
  const Tensor product = mapped([](const Tensor& x, const Tensor& y) { return x * y; })(tensor({1.0, 2}), ones({2}));
  EXPECT_TRUE(matches(product, tensor({{1.0F, 1}, {2, 2}})));
}

TEST(Stack, AnExceptionLeavesItClean) {
  const Unary f = [](const Tensor& /*x*/) -> Tensor { throw std::logic_error("from the user"); };
  EXPECT_THROW(vmap(reverse(forward(f)))(ones({2})), std::logic_error);
  EXPECT_TRUE(interpreter_stack().empty());
  const Unary recovers = [&](const Tensor& x) {
    EXPECT_THROW(reverse(f)(x), std::logic_error);
    EXPECT_EQ(current_level(), 1);
    return x * x;
  };
  EXPECT_TRUE(holds(reverse(recovers)(tensor(3.0)), {}, {6}));
}

/// How far memory use rises during `reverse(f)(x)`, in multiples of the size of `x`.
double peak_buffers(const Unary& f, const Tensor& x) {
  reset_peak_memory();
  const size_t before = memory_stats().current_bytes;
  reverse(f)(x);
  return static_cast<double>(memory_stats().peak_bytes - before) /
         static_cast<double>(x.numel() * element_size(x.dtype()));
}

TEST(Tape, KeepsOneBufferForEachSine) {
  const Unary f = [](Tensor x) {
    for (int i = 0; i < 20; ++i) x = sin(x);
    return sum(x);
  };
  EXPECT_LT(peak_buffers(f, ones({10000})), 21.5);
}

TEST(Tape, ManySlicesCostLinearMemory) {
  const Unary f = [](const Tensor& x) {
    Tensor total = zeros({});
    for (int64_t i = 0; i < x.size(0); ++i) total += sum(x[i] * x[i]);
    return total;
  };
  EXPECT_LT(peak_buffers(f, ones({1000, 100})), 4);
  EXPECT_TRUE(matches(reverse(f)(ones({1000, 100})), full({1000, 100}, 2)));
}

TEST(Tape, IsWalkedAndDestroyedWithoutRecursion) {
  constexpr int kSteps = 200000;
  const Unary f = [](const Tensor& x) {
    Tensor y = x;
    for (int i = 0; i < kSteps; ++i) y = y + x;
    return y;
  };
  EXPECT_TRUE(holds(reverse(f)(tensor(1.0)), {}, {kSteps + 1}));
  EXPECT_TRUE(holds(vjp(f, tensor(1.0)).first, {}, {kSteps + 1}));
}

TEST(Derivatives, AtKinksArePyTorchs) {
  for (const auto mode : {reverse, forward}) {
    EXPECT_TRUE(holds(mode(relu)(tensor(0.0)), {}, {0}));
    EXPECT_TRUE(holds(mode(abs)(tensor(0.0)), {}, {0}));
    EXPECT_TRUE(holds(mode([](const Tensor& x) { return maximum(x, 1); })(tensor(1.0)), {}, {0.5}));
    EXPECT_TRUE(
        holds(mode([](const Tensor& x) { return amax(stack({x, x, tensor(1.0)})); })(tensor(1.0)), {}, {2. / 3}));
    EXPECT_TRUE(
        matches(mode([](const Tensor& x) { return (3 * x.to(kFloat32)).to(kFloat64); })(tensor(1.0)), tensor(3.0)));
  }
}

}  // namespace
}  // namespace lamina::test
