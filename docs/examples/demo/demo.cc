// Trains a classifier, then ranks its training images by the norm of their own gradient. The images that still pull
// hardest on a trained model are the likeliest to be mislabelled. It also traces one mistake back to training images.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/strings/str_format.h>
#include <lamina/lamina.h>

#include <chrono>
#include <cmath>
#include <iostream>

#include "contact_sheet.h"
#include "dataset.h"

ABSL_FLAG(std::string, data, "/usr/share/datasets/fashion-mnist", "A folder in MNIST's format, gzipped or not");
ABSL_FLAG(std::string, output, "mislabelled.png", "Where to write the contact sheet");
ABSL_FLAG(std::string, mistake, "mistake.png", "Where to draw the images that helped and hurt a wrong prediction");
ABSL_FLAG(int, epochs, 8, "Passes over the training images");
ABSL_FLAG(int, top, 24, "How many images to list, at most 1000");

namespace {

using namespace lamina;

struct Layer {
  Tensor weight, bias;
  LAMINA_FIELDS(weight, bias);
};
using Mlp = std::array<Layer, 3>;
using Checkpoints = std::vector<attribution::Checkpoint<Mlp>>;

Mlp new_mlp(int64_t pixels, int64_t classes) {
  const auto layer = [](int64_t in, int64_t out) { return Layer{randn({out, in}) / std::sqrt(in), zeros({out})}; };
  return {layer(pixels, 256), layer(256, 128), layer(128, classes)};
}

Tensor logits(const Mlp& mlp, const Tensor& image) {
  const auto dense = [](const Layer& layer, const Tensor& x) { return linear(x, layer.weight, layer.bias); };
  const Tensor pixels = flatten(image) / 127.5 - 1;
  return dense(mlp[2], relu(dense(mlp[1], relu(dense(mlp[0], pixels)))));
}

Tensor loss(const Mlp& mlp, const Tensor& image, const Tensor& label) {
  return cross_entropy(logits(mlp, image), label);
}

Tensor predict(const Mlp& mlp, const Tensor& images) {
  return vmap([&](const Tensor& image) { return argmax(logits(mlp, image)); }, {.chunk_size = 1024})(images);
}

class Stopwatch {
 public:
  double per_second(int64_t count) const {
    return static_cast<double>(count) /
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// SGD with momentum, and a learning rate that falls linearly to zero. It gives the model after each epoch.
Checkpoints train(const Mlp& mlp, const demo::Split& data, int epochs) {
  constexpr int64_t kBatch = 128;
  const auto batch_gradient = value_and_grad(vmap(loss, {.in_dims = {kUnmapped, 0, 0}}));
  const int64_t count = data.labels.size(0);
  const auto rate_at = [&](double epoch) { return 0.03 * (1 - epoch / epochs) / kBatch; };
  auto state = sgd_init(mlp);
  Checkpoints checkpoints;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    const Stopwatch stopwatch;
    const Tensor order = randperm(count);
    double total_loss = 0;
    for (int64_t first = 0; first < count; first += kBatch) {
      const Tensor batch = order[Slice(first, first + kBatch)];
      const auto [losses, gradient] = batch_gradient(state.params, data.images[batch], data.labels[batch]);
      const double rate = rate_at(epoch + static_cast<double>(first) / static_cast<double>(count));
      state = sgd_step(state, gradient, {.learning_rate = rate, .momentum = 0.9});
      total_loss += sum(losses).item<double>();
    }
    std::cout << absl::StrFormat("  epoch %d/%d  loss %.3f  %.0f examples/s\n", epoch + 1, epochs,
                                 total_loss / static_cast<double>(count), stopwatch.per_second(count));
    checkpoints.push_back({state.params, rate_at(epoch + 0.5)});
  }
  return checkpoints;
}

Tensor gradient_norms(const Mlp& mlp, const demo::Split& data) {
  constexpr int64_t kBatch = 1000;
  constexpr int64_t kReportEvery = 20000;
  // An image's gradient would take a megabyte, but compile finds its norm without storing it.
  const auto norms_of = compile([&](const Tensor& images, const Tensor& labels) {
    return per_example_norms(vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(mlp, images, labels));
  });
  const int64_t count = data.labels.size(0);
  const Stopwatch stopwatch;
  std::vector<Tensor> norms;
  for (int64_t first = 0; first < count; first += kBatch) {
    const int64_t done = std::min(first + kBatch, count);
    const Slice batch(first, done);
    norms.push_back(norms_of(data.images[batch], data.labels[batch]));
    if (done / kReportEvery > first / kReportEvery || done == count) {
      std::cout << absl::StrFormat("  %d/%d  %.0f examples/s\n", done, count, stopwatch.per_second(done));
    }
  }
  return cat(norms);
}

void report(const Mlp& mlp, const demo::Dataset& data, const ValuesAndIndices& suspects, const std::string& output) {
  const Tensor predicted = predict(mlp, data.train.images[suspects.indices]);
  std::vector<demo::Thumbnail> thumbnails;
  std::cout << absl::StrFormat("\nLikely mislabelled:\n%8s %14s  %-12s %s\n", "image", "gradient norm", "given",
                               "predicted");
  for (int64_t rank = 0; rank < predicted.size(0); ++rank) {
    const auto index = suspects.indices[rank].item<int64_t>();
    const std::string& given = data.class_names[data.train.labels[index].item<size_t>()];
    const std::string& guess = data.class_names[predicted[rank].item<size_t>()];
    std::cout << absl::StrFormat("%8d %14.1f  %-12s %s\n", index, suspects.values[rank].item<double>(), given, guess);
    thumbnails.push_back(
        {data.train.images[index], {"image " + std::to_string(index), "given " + given, "model " + guess}});
  }
  demo::write_contact_sheet(output, thumbnails);
  std::cout << "\nWrote their pictures to " << output << '\n';
}

/// Draws a test image, beside the training images that most lowered its loss, and again beside those that raised it.
void trace_mistake(const Checkpoints& checkpoints, const demo::Dataset& data, int64_t index,
                   const std::string& output) {
  const Slice one(index, index + 1);
  const Tensor scores =
      attribution::tracin(loss, checkpoints, std::pair(data.train.images, data.train.labels),
                          std::pair(data.test.images[one], data.test.labels[one]), {.batch_size = 1000})[0];
  const auto name_of = [&](const Tensor& label) { return data.class_names[label.item<size_t>()]; };
  const std::string truth = name_of(data.test.labels[index]);
  const std::string guess = name_of(predict(checkpoints.back().params, data.test.images[one]));
  std::cout << absl::StrFormat("\nTest image %d is given as %s, but the model says %s. By TracIn:\n", index, truth,
                               guess);
  std::vector<demo::Thumbnail> thumbnails;
  for (const std::string verb : {"helped", "hurt"}) {
    thumbnails.push_back({data.test.images[index], {"THE MISTAKE", "given " + truth, "model " + guess}});
    const Tensor chosen = topk(verb == "helped" ? scores : -scores, std::min<int64_t>(7, scores.size(0))).indices;
    std::cout << "  most " << verb << " by images";
    for (const int64_t image : chosen.to_vector<int64_t>()) {
      std::cout << ' ' << image;
      thumbnails.push_back({data.train.images[image],
                            {absl::StrFormat("%s %+.2g", verb, scores[image].item<double>()),
                             "given " + name_of(data.train.labels[image]), "image " + std::to_string(image)}});
    }
    std::cout << '\n';
  }
  demo::write_contact_sheet(output, thumbnails);
  std::cout << "Wrote their pictures to " << output << '\n';
}

void run(const std::string& folder, int epochs, int64_t top, const std::string& output, const std::string& mistake) {
  const demo::Dataset data = demo::read_dataset(folder);
  const int64_t count = data.train.labels.size(0);
  std::cout << std::unitbuf << "Training on " << count << " images from " << folder << " with grad(vmap(loss))\n";
  const Checkpoints checkpoints =
      train(new_mlp(data.train.images[0].numel(), std::ssize(data.class_names)), data.train, epochs);
  const Mlp& mlp = checkpoints.back().params;
  const Tensor correct = eq(predict(mlp, data.test.images), data.test.labels);
  std::cout << absl::StrFormat("test accuracy: %.1f%%\n", 100 * mean(correct.to(kFloat64)).item<double>());

  std::cout << "\nTaking each image's gradient norm with compile and vmap(grad(loss))\n";
  report(mlp, data, topk(gradient_norms(mlp, data.train), std::min(top, count)), output);
  if (!all(correct).item<bool>()) trace_mistake(checkpoints, data, argmin(correct.to(kInt32)).item<int64_t>(), mistake);
}

}  // namespace

int main(int argc, char** argv) {
  lamina::manual_seed(0);
  absl::SetProgramUsageMessage("lists the likely mislabelled images of a data set, by per-sample gradient norms");
  const bool only_flags = absl::ParseCommandLine(argc, argv).size() == 1;
  const int epochs = absl::GetFlag(FLAGS_epochs);
  const int top = absl::GetFlag(FLAGS_top);
  if (!only_flags || epochs < 1 || top < 1 || top > 1000) {
    std::cerr
        << "usage: demo [--data DIR] [--output FILE.png] [--mistake FILE.png] [--epochs 1 or more] [--top 1 to 1000]\n";
    return 2;
  }
  try {
    run(absl::GetFlag(FLAGS_data), epochs, top, absl::GetFlag(FLAGS_output), absl::GetFlag(FLAGS_mistake));
  } catch (const std::exception& error) {
    std::cerr << "demo: " << error.what() << '\n';
    return 1;
  }
}
