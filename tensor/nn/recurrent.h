#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>
#include <utility>
#include <vector>

// Recurrent layers. Weights stack the rows of their gates in PyTorch's order: reset, update and new for a GRU; input,
// forget, cell and output for an LSTM.
namespace lamina {

/// One step, from `x`, which is [in] or [batch, in], and the state `h`, which is [hidden] or [batch, hidden], to the
/// next state. `w_ih` is [gates * hidden, in] and `w_hh` is [gates * hidden, hidden].
Tensor rnn_tanh_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh,
                     const std::optional<Tensor>& b_ih = {}, const std::optional<Tensor>& b_hh = {});
Tensor rnn_relu_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh,
                     const std::optional<Tensor>& b_ih = {}, const std::optional<Tensor>& b_hh = {});
Tensor gru_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh,
                const std::optional<Tensor>& b_ih = {}, const std::optional<Tensor>& b_hh = {});

/// The same with the state {h, c}.
std::pair<Tensor, Tensor> lstm_cell(const Tensor& x, const std::pair<Tensor, Tensor>& state, const Tensor& w_ih,
                                    const Tensor& w_hh, const std::optional<Tensor>& b_ih = {},
                                    const std::optional<Tensor>& b_hh = {});

/// The cell that `rnn` runs.
using RnnMode = OneOf<kRnnTanh, kRnnReLU, kLSTM, kGRU>;

/// The weights of one layer in one direction.
struct RnnWeights {
  Tensor weight_ih;
  Tensor weight_hh;
  std::optional<Tensor> bias_ih{};
  std::optional<Tensor> bias_hh{};
  LAMINA_FIELDS(weight_ih, weight_hh, bias_ih, bias_hh);
};

/// Each is [layers * directions, hidden] for one sequence, or [layers * directions, batch, hidden].
struct RnnState {
  Tensor h;
  std::optional<Tensor> c{};  ///< Only for `kLSTM`.
  LAMINA_FIELDS(h, c);
};

struct RnnResult {
  Tensor output;   ///< The last layer's `h` at every time, with the directions side by side in the last dim.
  RnnState state;  ///< After the last step of each layer and direction.
  LAMINA_FIELDS(output, state);
};

struct RnnOptions {
  bool bidirectional = false;
  bool batch_first = false;  ///< Whether a batch, and its output, is [batch, time, ...].
  LAMINA_FIELDS(bidirectional, batch_first);
};

/// Runs layers over `x`, which is [time, in] or [time, batch, in], from the `initial` state or from zeros. `weights`
/// has an entry for each layer, or two if bidirectional: forward, then reverse, as in PyTorch's `all_weights`.
RnnResult rnn(RnnMode mode, const Tensor& x, const std::vector<RnnWeights>& weights,
              const std::optional<RnnState>& initial = {}, const RnnOptions& options = {});

}  // namespace lamina
