#include "misuse/valid_calls.h"

#include <map>

namespace lamina::test {

std::vector<Arguments> known_valid_calls(const std::string& name) {
  using schema::Value;
  const auto x = [](const Shape& shape) { return Value(Sampler("valid").uniform(shape, kFloat64, 0, 1)); };
  const auto list = [](std::initializer_list<Value> items) { return Value(items); };
  const Value none;
  const Value index = tensor({{0, 1}, {1, 1}});
  const Value gru_layer = Value::tuple({x({6, 2}), x({6, 2}), x({6}), none});
  const Value lstm_layer = Value::tuple({x({8, 2}), x({8, 2}), none, x({8})});
  const Arguments plain_cell = {x({4, 3}), x({4, 2}), x({2, 3}), x({2, 2})};
  const std::multimap<std::string, Arguments> calls = {
      {"batch_norm", {x({2, 3, 4}), x({3}), x({3}), x({3}), x({3})}},
      {"einsum", {"ij,jk->ik", list({x({2, 3}), x({3, 4})})}},
      {"einsum", {"...ii,...j,j", list({x({2, 3, 3}), x({1, 4}), x({4})})}},
      {"embedding_bag", {tensor({0, 2, 1}), x({3, 2}), tensor({0, 1})}},
      {"grid_sample", {x({2, 3, 4, 4}), x({2, 1, 3, 2})}},
      {"grid_sample", {x({1, 2, 2, 2}), x({1, 2, 2, 3})}},
      {"gru_cell", {x({4, 3}), x({4, 2}), x({6, 3}), x({6, 2})}},
      {"imag", {complex(ones({2}), ones({2}))}},
      {"view_as_real", {complex(ones({2}), ones({2}))}},
      {"index_add", {x({3, 2}), 0, tensor({2, 0}), x({2, 2})}},
      {"linalg.cholesky", {eye(3)}},
      {"linalg.cross", {x({2, 3}), x({1, 3})}},
      {"lstm_cell", {x({4, 3}), Value::tuple({x({4, 2}), x({4, 2})}), x({8, 3}), x({8, 2})}},
      {"multi_head_attention",
       {x({2, 3, 4}), x({2, 5, 4}), x({2, 5, 4}), Value::tuple({x({12, 4}), x({12}), x({4, 4}), none}), 2, x({2, 5})}},
      {"rnn", {"gru", x({3, 2}), list({gru_layer, gru_layer})}},
      {"rnn", {"lstm", x({3, 4, 2}), list({lstm_layer}), Value::tuple({x({1, 4, 2}), x({1, 4, 2})})}},
      {"rnn_relu_cell", plain_cell},
      {"rnn_tanh_cell", plain_cell},
      {"scatter_reduce", {x({3, 2}), 0, index, x({2, 2}), "prod"}},
  };
  std::vector<Arguments> found;
  for (auto [call, end] = calls.equal_range(name); call != end; ++call) found.push_back(call->second);
  return found;
}

}  // namespace lamina::test
