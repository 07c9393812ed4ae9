#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using Layers = std::vector<RnnWeights>;

constexpr int64_t kIn = 3;
constexpr int64_t kHidden = 2;

/// Two layers in both directions.
Layers draw_layers(Sampler& sampler, RnnMode mode) {
  const int64_t rows = kHidden * (mode == kLSTM ? 4 : mode == kGRU ? 3 : 1);
  Layers layers;
  for (const int64_t in : {kIn, kIn, 2 * kHidden, 2 * kHidden}) {
    layers.push_back(
        {sampler.uniform({rows, in}), sampler.uniform({rows, kHidden}), sampler.uniform(rows), sampler.uniform(rows)});
  }
  return layers;
}

std::pair<Tensor, Tensor> any_cell(RnnMode mode, const Tensor& x, const Tensor& h, const Tensor& c,
                                   const RnnWeights& w) {
  if (mode == kLSTM) return lstm_cell(x, {h, c}, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh);
  const auto cell = mode == kGRU ? gru_cell : mode == kRnnTanh ? rnn_tanh_cell : rnn_relu_cell;
  return {cell(x, h, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh), c};
}

TEST(Rnn, MatchesALoopOverCells) {
  Sampler sampler("cells");
  for (const RnnMode mode : std::vector<RnnMode>{kRnnTanh, kRnnReLU, kLSTM, kGRU}) {
    SCOPED_TRACE(to_string(mode));
    const Layers layers = draw_layers(sampler, mode);
    const Tensor x = sampler.uniform({3, 5, kIn});
    std::vector<Tensor> h = unbind(sampler.uniform({4, 5, kHidden}));
    std::vector<Tensor> c = unbind(sampler.uniform({4, 5, kHidden}));
    const RnnState initial = {stack(h), mode == kLSTM ? std::optional(stack(c)) : std::nullopt};

    Tensor expected = x;
    for (const int layer : {0, 2}) {
      std::vector<Tensor> halves;
      for (const int i : {layer, layer + 1}) {
        std::vector<Tensor> outputs(3);
        for (const int t : i == layer ? std::vector{0, 1, 2} : std::vector{2, 1, 0}) {
          std::tie(h[i], c[i]) = any_cell(mode, expected[t], h[i], c[i], layers[i]);
          outputs[t] = h[i];
        }
        halves.push_back(stack(outputs));
      }
      expected = cat(halves, -1);
    }

    const auto [output, state] = rnn(mode, x, layers, initial, {.bidirectional = true});
    EXPECT_TRUE(matches(output, expected));
    EXPECT_TRUE(matches(state.h, stack(h)));
    ASSERT_EQ(state.c.has_value(), mode == kLSTM);
    EXPECT_TRUE(matches(state.c.value_or(stack(c)), stack(c)));
    const RnnOptions batch_first = {.bidirectional = true, .batch_first = true};
    EXPECT_TRUE(matches(rnn(mode, transpose(x, 0, 1), layers, initial, batch_first).output, transpose(expected, 0, 1)));
  }
}

TEST(Rnn, PerSampleGradientsFromAZeroStateMatchALoop) {
  Sampler sampler("per sample");
  for (const RnnMode mode : std::vector<RnnMode>{kGRU, kLSTM}) {
    const Layers layers = draw_layers(sampler, mode);
    const Tensor sequences = sampler.uniform({3, 4, kIn});
    const auto gradient = grad([mode](const Layers& weights, const Tensor& x, const std::optional<RnnState>& initial) {
      return sum(square(rnn(mode, x, weights, initial, {.bidirectional = true}).output));
    });
    const auto each =
        tree_leaves(vmap([&](const Tensor& x) { return gradient(layers, x, std::optional<RnnState>()); })(sequences));

    const Tensor zero = zeros({4, kHidden}, kFloat64);
    const std::optional<RnnState> initial = RnnState{zero, mode == kLSTM ? std::optional(zero) : std::nullopt};
    for (int example = 0; example < 3; ++example) {
      const auto own = tree_leaves(gradient(layers, sequences[example], initial));
      for (size_t i = 0; i < own.size(); ++i) EXPECT_TRUE(matches(each.at(i)[example], own[i])) << to_string(mode);
    }
  }
}

TEST(Rnn, RefusesWeightsAndStatesThatDoNotFit) {
  Sampler sampler("errors");
  const Layers layers = draw_layers(sampler, kGRU);
  const Tensor x = sampler.uniform({4, kIn});
  const RnnState initial = {zeros({4, kHidden})};
  EXPECT_ERROR(rnn(kLSTM, x, layers), "rnn: weight_hh needs shape [8, 2]");
  EXPECT_ERROR(rnn(kGRU, x, layers), "rnn: weight_ih needs shape [6, 2]");
  EXPECT_ERROR(rnn(kGRU, x, {layers[0]}, initial), "the state h needs shape [1, 2]");
  EXPECT_ERROR(rnn(kLSTM, x, layers, initial), "must have a c");
  EXPECT_ERROR(rnn(kGRU, x, {layers[0]}, {}, {.bidirectional = true}), "has 1 entries");
  EXPECT_ERROR(rnn(kGRU, zeros({0, kIn}), layers), "at least one time step");
}

TEST(Normalization, LayerNormHasTheRightSecondDerivativeInAllFourModes) {
  const auto f = [](const Tensor& t) { return layer_norm(stack({t, -t}), 2, {}, {}, 1)[0]; };
  const Tensor t = tensor(1.0);
  for (const Tensor& second :
       {jacrev(jacrev(f))(t), jacrev(jacfwd(f))(t), jacfwd(jacrev(f))(t), jacfwd(jacfwd(f))(t)}) {
    EXPECT_NEAR(second.item<double>(), -0.530330, 1e-6);
  }
}

TEST(Normalization, BatchNormReturnsItsRunningStatisticsUnderTransforms) {
  const auto train = [](const Tensor& x) {
    return batch_norm(x, zeros(1, kFloat64), ones(1, kFloat64), {}, {}, {.training = true});
  };
  const Tensor x = tensor({{1.0}, {3.0}});
  const auto [gradient, under_grad] = grad([&](const Tensor& y) {
    const NormResult result = train(y);
    return WithAux{sum(result.output), result};
  })(x);
  EXPECT_TRUE(holds(gradient, {2, 1}, {0, 0}));
  EXPECT_TRUE(holds(under_grad.running_mean.value(), 1, {0.2}));
  EXPECT_TRUE(holds(under_grad.running_var.value(), 1, {1.1}));
  EXPECT_TRUE(holds(vmap(train)(stack({x, 2 * x})).running_mean.value(), {2, 1}, {0.2, 0.4}));
}

TEST(Convolution, PaddingModesMatchPaddingFirst) {
  Sampler sampler("padding");
  const Tensor x = sampler.uniform({2, 4, 5});
  const Tensor w = sampler.uniform({3, 2, 2, 3});
  const auto check = [&](decltype(ConvOptions::padding_mode) mode, const PadOptions& padding) {
    EXPECT_TRUE(matches(conv2d(x, w, {}, {.stride = 2, .padding = {1, 2}, .padding_mode = mode}),
                        conv2d(pad(x, {2, 2, 1, 1}, padding), w, {}, {.stride = 2})));
    EXPECT_TRUE(matches(conv2d(x, w, {}, {.padding = kSame, .padding_mode = mode}),
                        conv2d(pad(x, {1, 1, 0, 1}, padding), w, {}, kValid)));
  };
  check(kZeros, kConstant);
  check(kReflect, kReflect);
  check(kReplicate, kReplicate);
  check(kCircular, kCircular);
}

TEST(Loss, BinaryCrossEntropyIsFiniteAtCertainty) {
  const Tensor p = tensor({0.0, 1.0, 0.0, 1.0});
  const Tensor target = tensor({1.0, 0.0, 0.0, 1.0});
  const auto total = [&](const Tensor& x) { return binary_cross_entropy(x, target, kSum); };
  EXPECT_TRUE(holds(binary_cross_entropy(p, target, kNone), 4, {100, 100, 0, 0}));
  EXPECT_TRUE(holds(grad(total)(p), 4, {-1e12, 1e12, 1, -1}));
  EXPECT_ERROR(total(2 * p), "binary_cross_entropy: the input must be from 0 to 1");
}

template <auto kTag, class Option>
constexpr bool kAccepts = std::is_convertible_v<decltype(kTag), Option>;

static_assert(kAccepts<kSum, LossOptions> && kAccepts<kBatchMean, KlDivOptions> && kAccepts<kSame, ConvOptions>);
static_assert(!kAccepts<kBatchMean, LossOptions> && !kAccepts<kBatchMean, NllLossOptions>);
static_assert(!kAccepts<kZeros, PadOptions> && !kAccepts<kReflect, ConvOptions>);
static_assert(!kAccepts<kTanh, RnnMode> && !kAccepts<kGRU, Activation>);

TEST(Tags, ConvertToOptionsAndToAndFromText) {
  EXPECT_TRUE(holds(mse_loss(tensor({1.0, 2.0}), tensor({0.0, 0.0}), kSum), {}, {5}));
  EXPECT_EQ(to_string(kBatchMean), "batchmean");
  EXPECT_EQ(to_string(Activation::parse("leaky_relu")), "leaky_relu");
  EXPECT_TRUE(RnnMode::parse("gru") == kGRU);
  EXPECT_ERROR(Reduction::parse("batchmean"), "none, mean, sum");
}

TEST(OneImage, IsNotTakenForABatchOfLines) {
  using Layer = std::function<Tensor(const Tensor&, std::optional<Dim>)>;
  const std::vector<Layer> layers = {
      [](const Tensor& x, std::optional<Dim> dim) { return group_norm(x, 2, {}, {}, {.channel_dim = dim}); },
      [](const Tensor& x, std::optional<Dim> dim) {
        return instance_norm(x, {}, {}, {}, {}, {.channel_dim = dim}).output;
      },
      [](const Tensor& x, std::optional<Dim> dim) {
        return batch_norm(x, {}, {}, {}, {}, {.training = true, .channel_dim = dim}).output;
      },
      [](const Tensor& x, std::optional<Dim> dim) { return interpolate(x, {.size = 3, .channel_dim = dim}); }};
  const Tensor images = randn({2, 4, 4, 4});
  for (const Layer& layer : layers) {
    const auto mapped = [&](std::optional<Dim> dim) { return vmap([=](const Tensor& x) { return layer(x, dim); }); };
    EXPECT_ERROR(mapped({})(images), "channel_dim");
    EXPECT_TRUE(matches(mapped(0)(images)[1], layer(images[{1, kNewAxis}], {})[0]));
    EXPECT_TRUE(matches(mapped(1)(images)[1], layer(images[1], {})));
    EXPECT_TRUE(matches(mapped({})(images[{Slice(), Slice(0, 1)}])[1], layer(images[{1, Slice(0, 1)}], {})));
  }
  const auto by_name = [](const Tensor& x) { return schema::call("group_norm", {x, 2}).as_tensor(); };
  EXPECT_TRUE(matches(vmap(by_name)(images)[1], group_norm(images[1], 2)));
}

TEST(Dropout, RemovesWhatIsNotFiniteToo) {
  const Tensor kept = dropout(random_key(1), ones({50}), 0.5) > 0;
  EXPECT_EQ(isnan(dropout(random_key(1), full({50}, NAN), 0.5)), kept);
}

}  // namespace
}  // namespace lamina::test
