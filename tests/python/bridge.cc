// What exchange_test.py calls through ctypes. A call that is refused gives null, and leaves its message.
#include <lamina/lamina.h>

#include <string>

namespace {

using namespace lamina;
using Versioned = DLManagedTensorVersioned;

std::string last_message;

template <class Body>
auto unless_refused(const Body& body) -> decltype(body()) {
  const auto result = try_call(body);
  last_message = std::string(result.status().message());
  return result.value_or(nullptr);
}

/// Tensors whose elements lie in memory in every way that a user can come by.
Tensor sample(const std::string& name) {
  const Tensor x = reshape(arange(6), {2, 3});
  const std::map<std::string, Tensor> samples = {{"matrix", x},
                                                 {"transpose", transpose(x, 0, 1)},
                                                 {"column", x[{Slice(), 1}]},
                                                 {"columns", x[{Slice(), Slice(1, 3)}]},
                                                 {"reversed", flip(x, 1)},
                                                 {"gradient", grad(sum)(x)},
                                                 {"new dim", x[{Slice(), kNewAxis}]},
                                                 {"scalar", x[1][1]},
                                                 {"empty", x[Slice(0, 0)]},
                                                 {"bools", x > 2},
                                                 {"integers", x.to(kInt32)}};
  return samples.at(name);
}

const Buffer& shared_buffer() {
  static const Buffer buffer({3}, kFloat32);
  return buffer;
}

struct Saved {
  Tensor embedding, head;
  int64_t step = 0;
  LAMINA_FIELDS(embedding, head, step);
};

}  // namespace

extern "C" {

const char* message() { return last_message.c_str(); }

Versioned* export_versioned(const char* name) { return to_dlpack_versioned(sample(name)); }
DLManagedTensor* export_unversioned(const char* name) { return to_dlpack(sample(name)); }
Versioned* export_buffer() { return to_dlpack_versioned(shared_buffer()); }
double sum_of_buffer() { return sum(shared_buffer().view()).item<double>(); }

Versioned* doubled_versioned(Versioned* x) {
  return unless_refused([&] { return to_dlpack_versioned(from_dlpack(x) * 2); });
}
Versioned* doubled_unversioned(DLManagedTensor* x) {
  return unless_refused([&] { return to_dlpack_versioned(from_dlpack(x) * 2); });
}

Versioned* incremented_in_place(Versioned* x) {
  return unless_refused([&] {
    const Buffer buffer = buffer_from_dlpack(x);
    buffer += 1;
    return to_dlpack_versioned(buffer);
  });
}

Versioned* load_entry(const char* path, const char* name) {
  return unless_refused([&] {
    const LoadOptions options{.names = {name}};
    const bool is_npz = std::string_view(path).ends_with(".npz");
    return to_dlpack_versioned((is_npz ? load_npz(path, options) : load_safetensors(path, options)).at(name));
  });
}

Versioned* load_head(const char* path) {
  return unless_refused([&] { return to_dlpack_versioned(load_safetensors<Saved>(path).head); });
}

void save_tree(const char* stem) {
  const Saved tree{sample("matrix"), sample("column"), 40};
  save_npz(std::string(stem) + ".npz", tree);
  save_safetensors(std::string(stem) + ".safetensors", tree);
}

}  // extern "C"
