#include "sweep/row.h"

namespace lamina::test {
namespace {

Tensor mirrored(const Tensor& a) { return a + transpose(a, 0, 1); }

CrossEntropyOptions all_options(const Tensor& weight) {
  return {.weight = weight, .ignore_index = -1, .reduction = kNone, .label_smoothing = 0.1};
}

const Rows kNnRows = {
    {"matmul", OP(matmul(x[0], x[1])), {real({2, 3}), real({3, 4})}},
    {"matmul", OP(matmul(x[0], x[1])), {real({3}), real({3})}},
    {"matmul", OP(matmul(x[0], x[1])), {real({2, 3}), real({3})}},
    {"matmul", OP(matmul(x[0], x[1])), {real({3}), real({2, 3, 4})}},
    {"matmul", OP(matmul(x[0], x[1])), {real({2, 1, 2, 3}), real({3, 3, 2})}},
    {"matmul", OP(matmul(x[0], x[1])), {real({2, 1}), real({1, 3})}},
    {"matmul", OP(matmul(x[0], x[1])), {real({2, 0}), real({0, 3})}},
    {"matmul", OP(matmul(x[0], x[0])), {made_by(mirrored, {3, 3})}},
    {"matmul", OP(matmul(x[0], x[1])), {integers(-3, 4, {2, 3}), integers(-3, 4, {3, 2})}},
    {"dot", OP(dot(x[0], x[1])), {real({17}), real({17})}},
    {"outer", OP(outer(x[0], x[1])), {real({2}), real({3})}},

    {"linear", OP(linear(x[0], x[1], x[2])), {real({3}), real({4, 3}), real({4})}},
    {"linear", OP(linear(x[0], x[1])), {real({2, 2, 3}), real({4, 3})}},
    {"linear", OP(linear(x[0], x[1], x[2])), {real({2, 3}), real({3}), real({})}},
    {"softmax", OP(softmax(x[0], -1)), {real({2, 3})}},
    {"softmax", OP(softmax(x[0], 0)), {real({3, 2, 2})}},
    {"softmax", OP(softmax(x[0], 0)), {real({})}},
    {"log_softmax", OP(log_softmax(x[0], -1)), {real({2, 3})}},
    {"log_softmax", OP(log_softmax(x[0], 1)), {real({2, 3, 2})}},
    {"log_softmax", OP(log_softmax(x[0], 0)), {real({})}},
    {"cross_entropy", OP(cross_entropy(x[0], x[1])), {real({4}), index_below(4, {})}},
    {"cross_entropy", OP(cross_entropy(x[0], x[1])), {real({3, 4}), index_below(4, {3})}},
    {"cross_entropy", OP(cross_entropy(x[0], x[1], kNone)), {real({2, 4, 3}), index_below(4, {2, 3})}},
    {"cross_entropy",
     OP(cross_entropy(x[0], x[1], {.weight = x[2]})),
     {real({3, 4}), index_below(4, {3}), positive({4})}},
    {"cross_entropy",
     OP(cross_entropy(x[0], x[1], {.ignore_index = 1, .reduction = kSum})),
     {real({4, 3}), index_below(3, {4})}},
    {"cross_entropy", OP(cross_entropy(x[0], x[1], {.label_smoothing = 0.2})), {real({3, 4}), index_below(4, {3})}},
    {"cross_entropy",
     OP(cross_entropy(x[0], x[1], all_options(x[2]))),
     {real({4, 3}), integers(-1, 3, {4}), positive({3})}},
    {"cross_entropy", OP(cross_entropy(x[0], x[1])), {real({3, 4}), between(0, 1, {3, 4})}},
    {"cross_entropy", OP(cross_entropy(x[0], x[1], all_options(x[2]))), {real({3}), between(0, 1, {3}), positive({3})}},
    {"nll_loss", OP(nll_loss(x[0], x[1])), {real({4}), index_below(4, {})}},
    {"nll_loss", OP(nll_loss(x[0], x[1], {.weight = x[2]})), {real({3, 4}), index_below(4, {3}), positive({4})}},
    {"nll_loss",
     OP(nll_loss(x[0], x[1], {.ignore_index = -1, .reduction = kNone})),
     {real({2, 3, 2}), integers(-1, 3, {2, 2})}},
    {"mse_loss", OP(mse_loss(x[0], x[1])), {real({2, 3}), real({2, 3})}},
    {"mse_loss", OP(mse_loss(x[0], x[1], kSum)), {real({}), real({})}},
    {"l1_loss", OP(l1_loss(x[0], x[1], kNone)), {real({2, 3}), real({3})}},
    {"huber_loss", OP(huber_loss(x[0], x[1], {.delta = 1.5})), {real({2, 3}), real({2, 3})}},
    {"smooth_l1_loss", OP(smooth_l1_loss(x[0], x[1], {.beta = 1.5})), {real({2, 3}), real({2, 3})}},
    {"smooth_l1_loss", OP(smooth_l1_loss(x[0], x[1], {.beta = 0})), {real({3}), real({3})}},
    {"binary_cross_entropy",
     OP(binary_cross_entropy(x[0], x[1], {.weight = x[2]})),
     {between(0.1, 0.9, {2, 3}), between(0.1, 0.9, {2, 3}), positive({3})}},
    {"binary_cross_entropy_with_logits",
     OP(binary_cross_entropy_with_logits(x[0], x[1], {.weight = x[2], .reduction = kNone, .pos_weight = x[3]})),
     {real({2, 3}), between(0, 1, {2, 3}), positive({2, 1}), positive({3})}},
    {"kl_div", OP(kl_div(x[0], x[1], kBatchMean)), {real({2, 3}), positive({2, 3})}},
    {"kl_div", OP(kl_div(x[0], x[1], {.reduction = kSum, .log_target = true})), {real({3}), real({3})}},
};

}  // namespace
}  // namespace lamina::test
