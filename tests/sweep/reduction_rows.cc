#include "sweep/row.h"

namespace lamina::test {
namespace {

const Rows kRows = {
    {"sum", OP(sum(x[0])), {real({2, 3})}},
    {"sum", OP(sum(x[0], 0)), {real({2, 3})}},
    {"sum", OP(sum(x[0], {0, -1}, true)), {real({2, 3, 2})}},
    {"sum", OP(sum(x[0], -1)), {real({})}},
    {"sum", OP(sum(x[0], Dims{})), {real({2, 3})}},
    {"mean", OP(mean(x[0])), {real({2, 3})}},
    {"mean", OP(mean(x[0], 0)), {real({2, 3})}},
    {"mean", OP(mean(x[0], {0, -1}, true)), {real({2, 3, 2})}},
    {"mean", OP(mean(x[0], -1)), {real({})}},
    {"mean", OP(mean(x[0], Dims{})), {real({2, 3})}},
    {"amax", OP(amax(x[0])), {real({2, 3})}},
    {"amax", OP(amax(x[0], 0)), {real({2, 3})}},
    {"amax", OP(amax(x[0], {0, -1}, true)), {real({2, 3, 2})}},
    {"amax", OP(amax(x[0], -1)), {real({})}},
    {"amax", OP(amax(x[0], Dims{})), {real({2, 3})}},
    {"amin", OP(amin(x[0])), {real({2, 3})}},
    {"amin", OP(amin(x[0], 0)), {real({2, 3})}},
    {"amin", OP(amin(x[0], {0, -1}, true)), {real({2, 3, 2})}},
    {"amin", OP(amin(x[0], -1)), {real({})}},
    {"amin", OP(amin(x[0], Dims{})), {real({2, 3})}},
    {"all", OP(all(x[0])), {boolean({2})}},
    {"all", OP(all(x[0], -1, true)), {boolean({3, 2})}},
    {"all", OP(all(x[0], 0)), {boolean({0, 2})}},
    {"any", OP(any(x[0])), {boolean({2})}},
    {"any", OP(any(x[0], -1, true)), {boolean({3, 2})}},
    {"any", OP(any(x[0], 0)), {boolean({0, 2})}},
    {"argmax", OP(argmax(x[0])), {real({2, 3})}},
    {"argmax", OP(argmax(x[0], 0, true)), {index_below(3, {4, 2})}},
    {"argmax", OP(argmax(x[0], 0)), {real({})}},
    {"argmin", OP(argmin(x[0])), {real({2, 3})}},
    {"argmin", OP(argmin(x[0], 0, true)), {index_below(3, {4, 2})}},
    {"argmin", OP(argmin(x[0], 0)), {real({})}},
    {"sum", OP(sum(x[0], 1)), {real({2, 3, 2})}},
    {"sum", OP(sum(x[0], 1)), {real({2, 0})}},
    {"sum", OP(sum(x[0], kAllDims, true)), {boolean({2, 3})}},
    {"amax", OP(amax(x[0], 1)), {integers(-5, 5, {2, 3}, kInt32)}},

    {"argsort", OP(argsort(x[0])), {real({2, 4})}},
    {"argsort", OP(argsort(x[0], 0, true)), {index_below(3, {5, 2})}},
    {"sort", OP(sort(x[0])), {real({2, 4})}},
    {"sort", OP(sort(x[0], 0, true)), {real({3, 2})}},
    {"sort", OP(sort(x[0])), {real({})}},
    {"topk", OP(topk(x[0], 2)), {real({2, 4})}},
    {"topk", OP(topk(x[0], 1, 0, false)), {real({3, 2})}},
};

}  // namespace
}  // namespace lamina::test
