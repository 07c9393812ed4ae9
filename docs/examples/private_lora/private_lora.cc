// Fine-tunes a language model with differential privacy, by low-rank adapters (LoRA). prepare.py writes its folder.
// Each step is saved there, and a run that was stopped goes on from the last one.

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/strings/str_format.h>
#include <lamina/lamina.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <stdexcept>

ABSL_FLAG(std::string, data, "", "The folder that prepare.py wrote");
ABSL_FLAG(double, epsilon, 8, "The privacy that the whole run may spend");
ABSL_FLAG(double, delta, 1e-5, "The chance that the bound on privacy fails");
ABSL_FLAG(int64_t, steps, 40, "How many steps the whole run takes");
ABSL_FLAG(int64_t, batch, 32, "How many records a step takes, on average");
ABSL_FLAG(std::string, adapt, "c_attn.weight", "How the names of the adapted matrices end");

namespace {

using namespace lamina;
namespace fs = std::filesystem;

constexpr int64_t kRank = 4;
constexpr int64_t kAtOnce = 8;
constexpr double kLearningRate = 5e-3;

struct Adapter {
  Tensor down, up;
  LAMINA_FIELDS(down, up);
};
using Adapters = std::map<std::string, Adapter>;

struct Settings {
  double epsilon, delta;
  int64_t steps, batch, records;
  bool operator==(const Settings&) const = default;
  LAMINA_FIELDS(epsilon, delta, steps, batch, records);
};

struct Training {
  Settings settings;
  AdamState<Adapters> optimizer;
  privacy::Accountant accountant;
  LAMINA_FIELDS(settings, optimizer, accountant);
};

class AdaptedModel {
 public:
  explicit AdaptedModel(const fs::path& path) : model_(load_exported(path)), weights_(model_.parameters()) {}

  /// These change nothing yet, since each `up` is zero.
  Adapters new_adapters(const std::string& ending) const {
    Adapters adapters;
    for (const auto& [name, w] : weights_) {
      if (!name.ends_with(ending) || w.dim() != 2) continue;
      adapters[name] = {randn({w.size(0), kRank}) / std::sqrt(w.size(0)), zeros({kRank, w.size(1)})};
    }
    if (adapters.empty()) throw std::invalid_argument("the name of no matrix ends in '" + ending + "'. Set --adapt.");
    return adapters;
  }

  /// Of each token of a record after the first. Padding is -100, which `cross_entropy` ignores.
  Tensor losses(const Adapters& adapters, const Tensor& record) const {
    std::map<std::string, Tensor> adapted;
    for (const auto& [name, adapter] : adapters) adapted[name] = weights_.at(name) + matmul(adapter.down, adapter.up);
    const Tensor logits = model_(adapted, unsqueeze(maximum(record[Slice(0, -1)], 0), 0))[0];
    return cross_entropy(logits, record[Slice(1)], {.reduction = kNone});
  }

  double perplexity(const Adapters& adapters, const Tensor& records) const {
    const auto of_record = [&](const Tensor& record) { return sum(losses(adapters, record)); };
    const Tensor total = sum(vmap(of_record, {.chunk_size = kAtOnce})(records));
    return exp(total / sum(records[{Slice(), Slice(1)}] >= 0)).item<double>();
  }

 private:
  ExportedModel model_;
  std::map<std::string, Tensor> weights_;
};

Training resumed(const fs::path& checkpoint, const Training& fresh) {
  Training saved = load_safetensors(checkpoint, fresh);
  if (saved.settings != fresh.settings)
    throw std::invalid_argument(checkpoint.string() + " is from a run with other flags or another number of records.");
  std::cout << "Resuming after step " << saved.accountant.steps() << '\n';
  return saved;
}

void fine_tune(const fs::path& folder, Settings settings, const std::string& adapted_ending) {
  const auto tokens = load_safetensors(folder / "tokens.safetensors");
  const Tensor& records = tokens.at("train");
  const AdaptedModel model(folder / "model.pt2");
  settings.records = records.size(0);

  const double rate = std::min(1.0, static_cast<double>(settings.batch) / static_cast<double>(settings.records));
  const double noise = privacy::noise_multiplier({settings.epsilon, rate, settings.steps, settings.delta});
  const auto loss = [&](const Adapters& adapters, const Tensor& record) { return sum(model.losses(adapters, record)); };
  const auto private_gradient = privacy::grad(
      loss,
      {.noise_multiplier = noise, .sampling_rate = rate, .clipping = privacy::kAutomatic, .micro_batch_size = kAtOnce});

  Training training{settings, adam_init(model.new_adapters(adapted_ending)),
                    privacy::Accountant({settings.epsilon, settings.delta})};
  AdamState<Adapters>& optimizer = training.optimizer;
  privacy::Accountant& accountant = training.accountant;
  const auto perplexity = [&] { return model.perplexity(optimizer.params, tokens.at("held_out")); };
  std::cout << std::unitbuf
            << absl::StrFormat("%d records, noise multiplier %.3f. The held-out ones are not protected.\n",
                               settings.records, noise)
            << absl::StrFormat("held-out perplexity before: %.2f\n", perplexity());
  const fs::path checkpoint = folder / "checkpoint.safetensors";
  if (fs::exists(checkpoint)) training = resumed(checkpoint, training);

  const auto start = std::chrono::steady_clock::now();
  while (accountant.steps() < settings.steps) {
    const Tensor learning_rate =
        linear_schedule(optimizer.steps, {.peak = kLearningRate, .total_steps = settings.steps});
    optimizer =
        adam_step(optimizer, private_gradient(accountant, optimizer.params, records), {.learning_rate = learning_rate});
    // A step that is lost before this has shown nothing, so it costs no privacy.
    save_safetensors(checkpoint, training);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << absl::StrFormat("  step %d/%d  epsilon %.2f  %.0f s\n", accountant.steps(), settings.steps,
                                 accountant.epsilon(), elapsed.count());
  }
  save_safetensors(folder / "adapters.safetensors", optimizer.params);
  std::cout << absl::StrFormat("held-out perplexity after: %.2f\nepsilon: %.6f\n", perplexity(), accountant.epsilon());
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("fine-tunes a language model with differential privacy");
  const bool only_flags = absl::ParseCommandLine(argc, argv).size() == 1;
  const Settings settings{absl::GetFlag(FLAGS_epsilon), absl::GetFlag(FLAGS_delta), absl::GetFlag(FLAGS_steps),
                          absl::GetFlag(FLAGS_batch), 0};
  if (!only_flags || absl::GetFlag(FLAGS_data).empty() || settings.steps < 1 || settings.batch < 1) {
    std::cerr << "usage: private_lora --data DIR [--epsilon E] [--delta D] [--steps N] [--batch N] [--adapt ENDING]\n"
                 "Write DIR with: python docs/examples/private_lora/prepare.py TEXT_FILE DIR\n";
    return 2;
  }
  try {
    fine_tune(absl::GetFlag(FLAGS_data), settings, absl::GetFlag(FLAGS_adapt));
  } catch (const std::exception& error) {
    std::cerr << "private_lora: " << error.what() << '\n';
    return 1;
  }
}
