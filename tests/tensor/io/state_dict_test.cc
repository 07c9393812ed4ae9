#include <array>
#include <optional>

#include "support/scratch.h"

namespace lamina::test {
namespace {

using StateDict = WithFolder;

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
  LAMINA_FIELDS(weight, bias);
};

struct Model {
  std::array<Layer, 2> layers;
  Tensor steps;
  double rate = 0.5;
  LAMINA_FIELDS(layers, steps, rate);
};

Model model() { return {{Layer{tensor({1.0, 2.0}), tensor(3.0)}, Layer{tensor({4.0}), {}}}, tensor(5)}; }

Named entries() {
  return {{"layers.0.weight", tensor({1.0, 2.0})},
          {"layers.0.bias", tensor(3.0)},
          {"layers.1.weight", tensor({4.0})},
          {"steps", tensor(5)}};
}

TEST_F(StateDict, NamesLeavesAsPyTorchDoes) { EXPECT_EQ(to_state_dict(model()), entries()); }

TEST_F(StateDict, SavesAndLoadsTrees) {
  Model like = tree_map([](const Tensor& x) { return x.to(kMeta); }, model());
  like.rate = 0.25;
  save_npz(path, model());
  EXPECT_EQ(load_npz(path), entries());
  EXPECT_EQ(tree_leaves(load_npz(path, like)), tree_leaves(model()));
  save_safetensors(path, model(), {{"format", "pt"}});
  EXPECT_EQ(load_safetensors(path), entries());
  EXPECT_EQ(load_safetensors_metadata(path).at("format"), "pt");
  const Model loaded = load_safetensors(path, like);
  EXPECT_EQ(tree_leaves(loaded), tree_leaves(model()));
  EXPECT_EQ(loaded.rate, 0.5);
  EXPECT_ERROR(load_safetensors(path, like, {.max_bytes = 1}), "limit");
}

TEST_F(StateDict, FillsUndefinedTensors) {
  save_safetensors(path, {{"weight", tensor({{1, 2}})}});
  EXPECT_TRUE(matches(load_safetensors<Layer>(path).weight, tensor({{1, 2}})));
}

TEST_F(StateDict, NamesMissingExtraAndMisshapenEntries) {
  Named tensors = entries();
  tensors["layers.0.weight"] = zeros({3});
  EXPECT_ERROR(from_state_dict(tensors, model()),
               "from_state_dict: entry \"layers.0.weight\": it has shape [3], but the tree needs [2].");
  tensors.erase("steps");
  tensors["layers.1.bias"] = tensor(0.0);
  save_npz(path, tensors);
  EXPECT_ERROR(load_npz(path, model()),
               "load_npz: " + path.string() +
                   ": the entries do not match the tree; missing: \"steps\"; extra: \"layers.1.bias\".");
  EXPECT_ERROR(from_state_dict({}, std::vector<Tensor>(12)), "and 2 more");
}

TEST_F(StateDict, ConvertsFloatsAndIntegersThatFit) {
  const auto convert = [](const Tensor& x, DType dtype) {
    return from_state_dict({{"weight", x}}, Layer{zeros({}, dtype), {}}).weight;
  };
  EXPECT_TRUE(matches(convert(tensor(0.1), kFloat32), tensor(0.1F)));
  EXPECT_TRUE(matches(convert(tensor(255), kUInt8), full({}, 255, kUInt8)));
  EXPECT_ERROR(convert(tensor(256), kUInt8), "do not fit");
  EXPECT_ERROR(convert(tensor(1.0), kInt64), "it has dtype float64, but the tree needs int64");
}

TEST_F(StateDict, NamesWhatCannotBeSaved) {
  const std::map<std::string, Named> colliding = {{"a", {{"b.c", tensor(1)}}}, {"a.b", {{"c", tensor(2)}}}};
  EXPECT_ERROR(save_npz(path, colliding), "both named \"a.b.c\"");
  EXPECT_ERROR(save_safetensors(path, Layer{}), "entry \"weight\": got an undefined tensor");
  const auto saving = [&](const Tensor& x) {
    save_npz(path, Layer{ones({1}), x});
    return x;
  };
  EXPECT_ERROR(vmap(saving)(ones({2})), "entry \"bias\"");
}

struct Program {
  Fixed<double> decay = 1;
  std::vector<int> milestones{};
  LAMINA_FIELDS(decay, milestones);
};

struct Progress {
  Tensor weight = zeros({2});
  int64_t step = 0;
  double sigma = 0;
  std::string note{};
  std::optional<Program> schedule{};
  std::map<std::string, float> scores{};
  Reduction reduction = kMean;
  AdamOptions options{};
  LAMINA_FIELDS(weight, step, sigma, note, schedule, scores, reduction, options);
};

TEST_F(StateDict, PlainFieldsComeBackExactly) {
  const Progress saved{ones({2}),
                       INT64_MAX,
                       0.1 + 0.2,
                       std::string("\"caf\xe9\0\n", 7),
                       Program{0.9, {10, 20}},
                       {{"best", -INFINITY}},
                       kSum,
                       {.learning_rate = 0.25}};
  save_npz(folder / "a", saved);
  save_safetensors(folder / "b", saved, {{"epoch", "3"}});
  for (const Progress& loaded : {load_npz<Progress>(folder / "a"), load_safetensors<Progress>(folder / "b")}) {
    EXPECT_EQ(loaded.weight, saved.weight);
    EXPECT_EQ(std::tie(loaded.step, loaded.sigma, loaded.note, loaded.scores),
              std::tie(saved.step, saved.sigma, saved.note, saved.scores));
    EXPECT_EQ(*loaded.schedule.value_or(Program()).decay, 0.9);
    EXPECT_EQ(loaded.schedule.value_or(Program()).milestones, std::vector({10, 20}));
    EXPECT_TRUE(loaded.reduction == kSum);
    EXPECT_TRUE(holds(ones({}, kFloat64) * loaded.options.learning_rate, {}, {0.25}));
  }
  EXPECT_EQ(load_npz(folder / "a"), to_state_dict(saved));
  EXPECT_EQ(load_safetensors_metadata(folder / "b"), (std::map<std::string, std::string>{{"epoch", "3"}}));
}

template <class Step>
struct Counted {
  Tensor weight = zeros({});
  Step step{};
  LAMINA_FIELDS(weight, step);
};

TEST_F(StateDict, APlainFieldIsNeverDroppedOrCutShort) {
  save_safetensors(path, Counted<int64_t>{.step = int64_t{1} << 40});
  EXPECT_ERROR(load_safetensors<Counted<int>>(path), "does not suit");
  EXPECT_ERROR(load_safetensors<Layer>(path), "\"step\"");
  save_npz(path, Counted<double>{.step = 0.5});
  EXPECT_ERROR(load_npz<Counted<int>>(path), "does not suit");
}

}  // namespace
}  // namespace lamina::test
