#include "sweep/row.h"

namespace lamina::test {
namespace {

const Rows kScatterRows = {
    {"take_along_dim", OP(take_along_dim(x[0], x[1], 1)), {real({1, 3}), index_below(3, {2, 2})}},
    {"take_along_dim", OP(take_along_dim(x[0], x[1])), {real({2, 2}), index_below(4, {3})}},
    {"scatter", OP(scatter(x[0], 0, x[1], x[2])), {real({3, 3}), index_below(3, {2, 2}), real({2, 3})}},
    {"scatter", OP(scatter(x[0], -1, x[1], 2.5)), {real({2, 3}), index_below(3, {2, 1})}},
    {"scatter_add", OP(scatter_add(x[0], 1, x[1], x[2])), {real({2, 3}), index_below(3, {2, 4}), real({2, 4})}},
    {"scatter_add", OP(scatter_add(x[0], 0, x[1], x[2])), {real({}), index_below(1, {}), real({})}},
    {"scatter_reduce",
     OP(scatter_reduce(x[0], 0, x[1], x[2], kSum, false)),
     {real({3}), index_below(3, {4}), real({4})}},
    {"scatter_reduce",
     OP(scatter_reduce(x[0], 0, x[1], x[2], kMean, false)),
     {real({3}), index_below(3, {4}), real({4})}},
    {"scatter_reduce",
     OP(scatter_reduce(x[0], 0, x[1], x[2], kProd, false)),
     {real({3}), index_below(3, {4}), real({4})}},
    {"scatter_reduce",
     OP(scatter_reduce(x[0], 0, x[1], x[2], kProd)),
     {real({2}), index_below(2, {5}), made_by(relu, {5})}},
    {"scatter_reduce",
     OP(scatter_reduce(x[0], 0, x[1], x[2], kAmax, false)),
     {real({3}), index_below(3, {4}), real({4})}},
    {"scatter_reduce",
     OP(scatter_reduce(x[0], 1, x[1], x[2], kAmin)),
     {real({2, 2}), index_below(2, {2, 3}), real({2, 3})}},
    {"index_add", OP(index_add(x[0], 1, x[1], x[2], -2)), {real({2, 3}), index_below(3, {2}), real({2, 2})}},
    {"index_put", OP(index_put(x[0], {x[1]}, x[2])), {real({3, 2}), index_below(3, {}), real({2})}},
    {"index_put", OP(index_put(x[0], {Slice(), x[1]}, x[2], true)), {real({2, 3}), index_below(3, {4}), real({4})}},
    {"one_hot", OP(one_hot(x[0], 4)), {index_below(4, {2, 3})}},
};

}  // namespace
}  // namespace lamina::test
