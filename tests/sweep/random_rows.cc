#include "sweep/row.h"

namespace lamina::test {
namespace {

const Rows kRows = {
    {"rand", OP(rand(x[0], {2, 3})), {key()}},
    {"rand", OP(rand(x[0], {}, kFloat64)), {key()}},
    {"randn", OP(randn(x[0], {5})), {key()}},
    {"randn", OP(x[1] * randn(x[0], {2, 3}, kFloat64)), {key(), real({3})}},
    {"randperm", OP(randperm(x[0], 5)), {key()}},
    {"split_key", OP(split_key(x[0], 3)), {key()}},
};

}  // namespace
}  // namespace lamina::test
