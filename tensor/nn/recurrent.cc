#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/linear.h>
#include <lamina/tensor/nn/recurrent.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

using Optional = std::optional<Tensor>;

int64_t hidden_size(const RnnWeights& weights) {
  if (weights.weight_hh.dim() != 2) fail("weight_hh must be a matrix, but has shape ", weights.weight_hh.shape(), ".");
  return weights.weight_hh.size(1);
}

int gate_count(RnnMode mode) {
  if (mode == kLSTM) return 4;
  return mode == kGRU ? 3 : 1;
}

void check_weights(RnnMode mode, const RnnWeights& weights, int64_t in, int64_t hidden) {
  const int64_t rows = hidden * gate_count(mode);
  check_has_shape(weights.weight_hh, "weight_hh", {rows, hidden});
  check_has_shape(weights.weight_ih, "weight_ih", {rows, in});
  if (weights.bias_ih) check_has_shape(*weights.bias_ih, "bias_ih", rows);
  if (weights.bias_hh) check_has_shape(*weights.bias_hh, "bias_hh", rows);
}

void check_state(RnnMode mode, const RnnState& state, const Shape& shape) {
  if (state.c.has_value() != (mode == kLSTM)) fail("the state must have a c for kLSTM, and none for other modes.");
  check_has_shape(state.h, "the state h", shape);
  if (state.c) check_has_shape(*state.c, "the state c", shape);
}

/// The next state, given the input's part of every gate.
RnnState step(RnnMode mode, const Tensor& from_input, const RnnState& state, const RnnWeights& weights) {
  const auto gate = [hidden = state.h.size(-1)](const Tensor& gates, int index) {
    return narrow(gates, -1, index * hidden, hidden);
  };
  Tensor from_state = linear(state.h, weights.weight_hh, weights.bias_hh);
  if (mode == kGRU) {
    const Tensor reset = sigmoid(gate(from_input, 0) + gate(from_state, 0));
    const Tensor update = gate(from_input, 1) + gate(from_state, 1);
    const Tensor candidate = tanh(gate(from_input, 2) + reset * gate(from_state, 2));
    // 1 - sigmoid(update) would round a small share away.
    return {sigmoid(-update) * candidate + sigmoid(update) * state.h};
  }
  const Tensor gates = from_input + std::move(from_state);
  if (mode != kLSTM) return {mode == kRnnTanh ? tanh(gates) : relu(gates)};
  const Tensor c = sigmoid(gate(gates, 1)) * *state.c + sigmoid(gate(gates, 0)) * tanh(gate(gates, 2));
  return {sigmoid(gate(gates, 3)) * tanh(c), c};
}

RnnState cell(const char* name, RnnMode mode, const Tensor& x, const RnnState& state, const RnnWeights& weights) {
  const Call call(name);
  LAMINA_WIDEN_HALVES(cell, name, mode, x, state, weights);
  if (x.dim() != 1 && x.dim() != 2) fail("the input must be [in] or [batch, in], but has shape ", x.shape(), ".");
  check_floating(x);
  const int64_t hidden = hidden_size(weights);
  check_weights(mode, weights, x.size(-1), hidden);
  check_state(mode, state, with_size(x.shape(), x.dim() - 1, hidden));
  return step(mode, linear(x, weights.weight_ih, weights.bias_ih), state, weights);
}

/// One layer in one direction, along dim `time` of `x`.
RnnResult run_layer(RnnMode mode, const Tensor& x, int time, RnnState state, const RnnWeights& weights, bool reverse) {
  // The input's part does not depend on the state, so all times share one product.
  std::vector<Tensor> steps = unbind(linear(x, weights.weight_ih, weights.bias_ih), time);
  for (size_t i = 0; i < steps.size(); ++i) {
    Tensor& now = steps[reverse ? steps.size() - 1 - i : i];
    state = step(mode, now, state, weights);
    now = state.h;
  }
  return {stack(steps, time), std::move(state)};
}

RnnState zero_state(RnnMode mode, const Shape& shape, DType dtype) {
  const Tensor zero = zeros(shape, dtype);
  return {zero, mode == kLSTM ? Optional(zero) : std::nullopt};
}

}  // namespace

Tensor rnn_tanh_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Optional& b_ih,
                     const Optional& b_hh) {
  return cell("rnn_tanh_cell", kRnnTanh, x, {h}, {w_ih, w_hh, b_ih, b_hh}).h;
}

Tensor rnn_relu_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Optional& b_ih,
                     const Optional& b_hh) {
  return cell("rnn_relu_cell", kRnnReLU, x, {h}, {w_ih, w_hh, b_ih, b_hh}).h;
}

Tensor gru_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Optional& b_ih,
                const Optional& b_hh) {
  return cell("gru_cell", kGRU, x, {h}, {w_ih, w_hh, b_ih, b_hh}).h;
}

std::pair<Tensor, Tensor> lstm_cell(const Tensor& x, const std::pair<Tensor, Tensor>& state, const Tensor& w_ih,
                                    const Tensor& w_hh, const Optional& b_ih, const Optional& b_hh) {
  const RnnState next = cell("lstm_cell", kLSTM, x, {state.first, state.second}, {w_ih, w_hh, b_ih, b_hh});
  return {next.h, *next.c};
}

RnnResult rnn(RnnMode mode, const Tensor& x, const std::vector<RnnWeights>& weights,
              const std::optional<RnnState>& initial, const RnnOptions& options) {
  const Call call("rnn");
  LAMINA_WIDEN_HALVES(rnn, mode, x, weights, initial, options);
  if (x.dim() != 2 && x.dim() != 3) fail("the input must be [time, in] or a batch, but has shape ", x.shape(), ".");
  check_floating(x);
  const int time = options.batch_first && x.dim() == 3 ? 1 : 0;
  if (x.size(time) == 0) fail("needs at least one time step, but got shape ", x.shape(), ".");
  const int directions = options.bidirectional ? 2 : 1;
  const int64_t count = std::ssize(weights);
  if (count == 0 || count % directions != 0) {
    fail("weights needs ", directions, " for each of one or more layers, but has ", count, " entries.");
  }
  const int64_t hidden = hidden_size(weights.front());
  const Shape state_shape = with_dim(without_dim(with_size(x.shape(), x.dim() - 1, hidden), time), 0, count);
  const RnnState start = initial ? *initial : zero_state(mode, state_shape, x.dtype());
  check_state(mode, start, state_shape);

  Tensor output = x;
  std::vector<Tensor> last_h;
  std::vector<Tensor> last_c;
  for (int64_t first = 0; first < count; first += directions) {
    std::vector<Tensor> outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      check_weights(mode, weights[i], output.size(-1), hidden);
      const RnnState state = {select(start.h, 0, i), start.c ? Optional(select(*start.c, 0, i)) : std::nullopt};
      const RnnResult layer = run_layer(mode, output, time, state, weights[i], /*reverse=*/i > first);
      outputs.push_back(layer.output);
      last_h.push_back(layer.state.h);
      if (layer.state.c) last_c.push_back(*layer.state.c);
    }
    output = options.bidirectional ? cat(outputs, -1) : outputs.front();
  }
  return {output, {stack(last_h), mode == kLSTM ? Optional(stack(last_c)) : std::nullopt}};
}

}  // namespace lamina
