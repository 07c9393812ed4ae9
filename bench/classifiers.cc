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

Tensor in_row_major_order(const Tensor& x) { return reshape(flatten(x), x.shape()); }

/// How a case departs from the peers' workload.
struct Variant {
  std::string name{};
  int64_t (*batch_size)(int64_t usual) = [](int64_t usual) { return usual; };
  DType dtype = kFloat32;
  bool batch_last = false;
  int threads = get_num_threads();
};

std::vector<Variant> variants() {
  return {{.name = "one", .batch_size = [](int64_t) { return int64_t{1}; }},
          {.name = "odd", .batch_size = [](int64_t usual) { return usual - 1; }},
          {.name = "tenfold", .batch_size = [](int64_t usual) { return 10 * usual; }},
          {.name = "float64", .dtype = kFloat64},
          {.name = "batch_last", .batch_last = true},
          {.name = "one_thread", .threads = 1}};
}

template <class Model, class Job>
void add_job(const std::string& name, Mode mode, const Job& job, const Variant& variant = {}) {
  add_case(name, [=](benchmark::State& state) {
    const auto converted = [&](const Tensor& x) { return is_floating_point(x.dtype()) ? x.to(variant.dtype) : x; };
    Stream stream;
    const Model model = tree_map(converted, Model::draw(stream));
    Tensor batch = converted(Model::draw_batch(stream));
    const Tensor labels = stream.integers({batch.size(0)}, 10);
    const Tensor chosen = remainder(arange(variant.batch_size(batch.size(0)), kInt64), batch.size(0));
    batch = batch[chosen];
    if (variant.batch_last) batch = in_row_major_order(movedim(batch, 0, -1));
    const int threads = get_num_threads();
    set_num_threads(variant.threads);
    measure_call(state, mode, job, model, batch, labels[chosen]);
    set_num_threads(threads);
  });
}

template <class Model>
void add_model(const std::string& name) {
  const VmapOptions over_examples{.in_dims = {kUnmapped, 0, 0}};
  for (const Mode mode : kModes) {
    add_job<Model>("per_sample/" + name + suffix_of(mode), mode, vmap(grad(loss<Model>), over_examples));
    add_job<Model>("batch_grad/" + name + suffix_of(mode), mode, grad(vmap(loss<Model>, over_examples)));
    add_job<Model>("clipped_sum/" + name + suffix_of(mode), mode, &clipped_gradient_sum<Model>);
  }
  add_job<Model>("per_sample/" + name + "/loop", Mode::kEager, &gradients_by_loop<Model>);
  for (const Variant& variant : variants()) {
    const VmapOptions options{.in_dims = {kUnmapped, variant.batch_last ? -1 : 0, 0}};
    const std::string ending = "/" + name + "/" + variant.name;
    add_job<Model>("per_sample" + ending, Mode::kEager, vmap(grad(loss<Model>), options), variant);
    add_job<Model>("batch_grad" + ending, Mode::kEager, grad(vmap(loss<Model>, options)), variant);
    if (!variant.batch_last)
      add_job<Model>("clipped_sum" + ending, Mode::kCompiled, &clipped_gradient_sum<Model>, variant);
  }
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
