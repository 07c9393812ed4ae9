// Trains a small CNN with differential privacy, with the settings of Tramèr and Boneh's end-to-end model for
// Fashion-MNIST (arXiv:2011.11660). Under mpirun, the ranks share the work of each step.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/strings/str_format.h>
#include <lamina/lamina.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <optional>
#include <stdexcept>

#include "demo/dataset.h"
#include "ranks.h"

ABSL_FLAG(std::string, data, "/usr/share/datasets/fashion-mnist", "A folder of 28 x 28 images in MNIST's format");
ABSL_FLAG(int, epochs, 40, "How often each training image is used, on average");
ABSL_FLAG(std::optional<int64_t>, steps, std::nullopt, "How many steps to take, instead of --epochs");
ABSL_FLAG(std::optional<uint64_t>, seed, std::nullopt,
          "Repeats the first weights, the batches and the noise. Whoever knows it can remove the noise");

namespace {

using namespace lamina;

constexpr int64_t kExpectedBatch = 2048;
constexpr double kClipNorm = 0.1;
constexpr double kNoiseMultiplier = 2.15;
constexpr double kLearningRate = 4;
constexpr double kMomentum = 0.9;
constexpr double kDelta = 1e-5;
constexpr int64_t kPiece = 256;

struct Layer {
  Tensor weight, bias;
  LAMINA_FIELDS(weight, bias);
};

struct Cnn {
  Layer conv1, conv2, fc1, fc2;
  LAMINA_FIELDS(conv1, conv2, fc1, fc2);
};

Layer new_layer(const Shape& shape) {
  const Tensor weight = 2 * rand(shape) - 1;
  const double bound = 1 / std::sqrt(weight[0].numel());
  return {bound * weight, bound * (2 * rand({shape[0]}) - 1)};
}

Cnn new_cnn(int64_t classes) {
  return {new_layer({16, 1, 8, 8}), new_layer({32, 16, 4, 4}), new_layer({32, 512}), new_layer({classes, 32})};
}

Tensor logits(const Cnn& cnn, const Tensor& image) {
  const auto block = [](const Layer& layer, const Tensor& x, int padding) {
    return max_pool2d(tanh(conv2d(x, layer.weight, layer.bias, {.stride = 2, .padding = padding})), 2, {.stride = 1});
  };
  const Tensor features = block(cnn.conv2, block(cnn.conv1, unsqueeze(image, 0) / 255.0, 2), 0);
  return linear(tanh(linear(flatten(features), cnn.fc1.weight, cnn.fc1.bias)), cnn.fc2.weight, cnn.fc2.bias);
}

Tensor loss(const Cnn& cnn, const Tensor& image, const Tensor& label) {
  return cross_entropy(logits(cnn, image), label);
}

Tensor count_correct(const Cnn& cnn, const Tensor& images, const Tensor& labels) {
  const auto predict = vmap([&](const Tensor& image) { return argmax(logits(cnn, image)); }, {.chunk_size = kPiece});
  return sum(eq(predict(images), labels));
}

double percent_correct(const Cnn& cnn, const demo::Split& data) {
  const Tensor correct = dp_sgd::data_parallel(count_correct)(cnn, data.images, data.labels);
  return 100 * correct.item<double>() / static_cast<double>(data.labels.size(0));
}

/// One figure by which to tell whether two runs have trained the same model.
double norm_of(const Cnn& cnn) { return linalg::vector_norm(ravel(cnn).first.to(kFloat64)).item<double>(); }

void train(const std::string& folder, int64_t epochs, std::optional<int64_t> given_steps,
           std::optional<uint64_t> seed) {
  const demo::Dataset data = demo::read_dataset(folder);
  if (data.train.images[0].shape() != Shape{28, 28}) {
    throw std::invalid_argument(folder + ": the images must be [28, 28], but are " +
                                to_string(data.train.images[0].shape()) + ".");
  }
  const int64_t count = data.train.labels.size(0);
  const int64_t batch = std::min(kExpectedBatch, count);
  const int64_t steps = given_steps.value_or(epochs * count / batch);
  const auto private_gradient =
      privacy::grad(loss, {.noise_multiplier = kNoiseMultiplier,
                           .sampling_rate = static_cast<double>(batch) / static_cast<double>(count),
                           .max_norm = kClipNorm,
                           .micro_batch_size = kPiece,
                           .ranks = dp_sgd::ranks(),
                           .insecure_seed = seed});
  privacy::Accountant accountant({.epsilon = INFINITY, .delta = kDelta});
  std::cout << std::unitbuf
            << absl::StrFormat("Training on %d images from %s: %d steps, each on about %d images\n", count, folder,
                               steps, batch)
            << (seed ? "With a seed, this protects nothing.\n" : "")
            << absl::StrFormat("Epsilon is for delta %g.\n", kDelta);

  const auto start = std::chrono::steady_clock::now();
  auto state = sgd_init(new_cnn(std::ssize(data.class_names)));
  double accuracy = 0;
  for (int64_t step = 1, epoch = 1; step <= steps; ++step) {
    state = sgd_step(state, private_gradient(accountant, state.params, data.train.images, data.train.labels),
                     {.learning_rate = kLearningRate, .momentum = kMomentum});
    if (step < steps && step < epoch * count / batch) continue;
    accuracy = percent_correct(state.params, data.test);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << absl::StrFormat("  epoch %2d  step %4d/%d  epsilon %.2f  test %.1f%%  %.0f s\n", epoch++, step, steps,
                                 accountant.epsilon(), accuracy, elapsed.count());
  }
  std::cout << absl::StrFormat("norm of the weights: %.6f\n", norm_of(state.params))
            << absl::StrFormat("test accuracy: %.1f%%\n", accuracy);
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("trains a CNN with differential privacy, by clipping per-sample gradients");
  const bool only_flags = absl::ParseCommandLine(argc, argv).size() == 1;
  const int epochs = absl::GetFlag(FLAGS_epochs);
  const std::optional<int64_t> steps = absl::GetFlag(FLAGS_steps);
  if (!only_flags || epochs < 1 || steps.value_or(1) < 1) {
    std::cerr << "usage: dp_sgd [--data DIR] [--epochs 1 or more | --steps 1 or more] [--seed NUMBER]\n";
    return 2;
  }
  return dp_sgd::run([&] {
    if (dp_sgd::ranks().rank != 0) std::cout.setstate(std::ios::failbit);  // Only rank 0 reports progress.
    try {
      const std::optional<uint64_t> seed = absl::GetFlag(FLAGS_seed);
      if (seed) manual_seed(*seed);
      train(absl::GetFlag(FLAGS_data), epochs, steps, seed);
      return 0;
    } catch (const std::exception& error) {
      std::cerr << "dp_sgd: " << error.what() << '\n';
      return 1;
    }
  });
}
