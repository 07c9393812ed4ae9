// Per-sample gradients of a model saved from PyTorch, compared with torch.func's. pytorch_model/save.py made the files.
#include <lamina/lamina.h>

#include <iostream>
#include <string>

using namespace lamina;

// The fields spell the names in PyTorch's state dict: "conv.weight", "conv.bias", "head.weight" and "head.bias".
struct Layer {
  Tensor weight, bias;
  LAMINA_FIELDS(weight, bias);
};

struct Classifier {
  Layer conv, head;
  LAMINA_FIELDS(conv, head);
};

Tensor loss(const Classifier& p, const Tensor& image, const Tensor& label) {  // For one example.
  const Tensor features = max_pool2d(relu(conv2d(image, p.conv.weight, p.conv.bias)), 2);
  return cross_entropy(linear(flatten(features), p.head.weight, p.head.bias), label);
}

int main() {
  const std::string folder = LAMINA_EXAMPLES_DIR "/pytorch_model/";
  const auto model = load_safetensors<Classifier>(folder + "model.safetensors");
  const auto batch = load_safetensors(folder + "batch.safetensors");
  const auto expected = load_safetensors(folder + "gradients.safetensors");

  const auto per_sample = vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}});
  const Classifier gradients = per_sample(model, batch.at("images"), batch.at("labels"));

  bool agree = true;
  for (const auto& [name, gradient] : to_state_dict(gradients)) {
    const auto difference = amax(abs(gradient - expected.at(name))).item<double>();
    std::cout << name << ' ' << gradient.shape() << ": within " << difference << " of PyTorch\n";
    agree = agree && gradient.shape() == expected.at(name).shape() && difference < 1e-5;
  }
  return agree ? 0 : 1;
}
