// Gradients of classifiers, named job/model/how as in peers/targets.json.
#include "cases.h"
#include "harness.h"
#include "models.h"

namespace bench {
namespace {

template <class Model>
Tensor loss(const Model& model, const Tensor& x, const Tensor& label) {
  return cross_entropy(model(x), label);
}

/// The baseline that `vmap` replaces.
template <class Model>
std::vector<Model> gradients_by_loop(const Model& model, const Tensor& batch, const Tensor& labels) {
  std::vector<Model> gradients;
  gradients.reserve(batch.size(0));
  for (int64_t i = 0; i < batch.size(0); ++i) gradients.push_back(grad(loss<Model>)(model, batch[i], labels[i]));
  return gradients;
}

/// Each example's gradient scaled to a norm of at most 1, then summed, written out as the peers have it.
template <class Model>
Model clipped_gradient_sum(const Model& model, const Tensor& batch, const Tensor& labels) {
  const Model gradients = vmap(grad(loss<Model>), {.in_dims = {kUnmapped, 0, 0}})(model, batch, labels);
  std::vector<Tensor> norms = tree_leaves(gradients);
  for (Tensor& g : norms) g = linalg::vector_norm(flatten(g, 1), 2, 1);
  const Tensor scale = minimum(1 / linalg::vector_norm(stack(norms), 2, 0), 1);
  return tree_map([&](const Tensor& g) { return tensordot(scale, g, 1); }, gradients);
}

/// `copies` repeats the model's batch.
template <class Model, class Job>
void add_job(const std::string& name, Mode mode, const Job& job, int copies = 1) {
  add_case(name, [=](benchmark::State& state) {
    Stream stream;
    const Model model = Model::draw(stream);
    const Tensor batch = Model::draw_batch(stream);
    const Tensor labels = stream.integers({batch.size(0)}, 10);
    measure_call(state, mode, job, model, cat(std::vector(copies, batch)), cat(std::vector(copies, labels)));
  });
}

template <class Model>
void add_model(const std::string& name) {
  const VmapOptions over_examples{.in_dims = {kUnmapped, 0, 0}};
  for (const Mode mode : {Mode::kEager, Mode::kCompiled}) {
    add_job<Model>("per_sample/" + name + suffix_of(mode), mode, vmap(grad(loss<Model>), over_examples));
    add_job<Model>("batch_grad/" + name + suffix_of(mode), mode, grad(vmap(loss<Model>, over_examples)));
    add_job<Model>("clipped_sum/" + name + suffix_of(mode), mode, &clipped_gradient_sum<Model>);
  }
  add_job<Model>("per_sample/" + name + "/loop", Mode::kEager, &gradients_by_loop<Model>);
  add_job<Model>("clipped_sum/" + name + "/tenfold", Mode::kCompiled, &clipped_gradient_sum<Model>, 10);
}

}  // namespace

void add_classifier_cases() {
  add_model<Tiny>("tiny");
  add_model<Mlp>("mlp");
  add_model<Cnn>("cnn");
  add_model<WideCnn>("wide_cnn");
  add_model<Transformer>("transformer");
}

}  // namespace bench
