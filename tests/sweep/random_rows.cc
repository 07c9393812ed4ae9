#include "sweep/row.h"

namespace lamina::test {
namespace {

const Rows kRandomRows = {
    {"rand", OP(rand(x[0], {2, 3})), {key()}},
    {"rand", OP(rand(x[0], {}, kFloat64)), {key()}},
    {"randn", OP(randn(x[0], {5})), {key()}},
    {"randn", OP(x[1] * randn(x[0], {2, 3}, kFloat64)), {key(), real({3})}},
    {"randperm", OP(randperm(x[0], 5)), {key()}},
    {"split_key", OP(split_key(x[0], 3)), {key()}},
    {"randint", OP(randint(x[0], -3, 4, {2, 3})), {key()}},
    {"bernoulli", OP(bernoulli(x[0], x[1])), {key(), between(0.1, 0.9, {2, 3})}},
    {"multinomial", OP(multinomial(x[0], x[1], 2)), {key(), positive({2, 3})}},
    {"multinomial", OP(multinomial(x[0], x[1], 4, true)), {key(), positive({3})}},
    {"kaiming_uniform", OP(kaiming_uniform(x[0], {2, 3})), {key()}},
    {"kaiming_normal", OP(kaiming_normal(x[0], {2, 3})), {key()}},
    {"xavier_uniform", OP(xavier_uniform(x[0], {2, 3})), {key()}},
    {"xavier_normal", OP(xavier_normal(x[0], {2, 3})), {key()}},
};

}  // namespace
}  // namespace lamina::test
