#include "sweep/row.h"

namespace lamina::test {
namespace {

const Rows kRows = {
    {"reshape", OP(reshape(x[0], {3, 2})), {real({2, 3})}},
    {"reshape", OP(reshape(x[0], {-1, 2})), {real({2, 3, 2})}},
    {"reshape", OP(reshape(x[0], {1, 1})), {real({})}},
    {"reshape", OP(reshape(x[0], {})), {real({1})}},
    {"reshape", OP(reshape(x[0], {2, 0})), {real({0, 3})}},
    {"flatten", OP(flatten(x[0])), {real({2, 3})}},
    {"flatten", OP(flatten(x[0])), {real({})}},
    {"flatten", OP(flatten(x[0], 1, 2)), {real({2, 3, 2, 2})}},
    {"squeeze", OP(squeeze(x[0])), {real({1, 3, 1})}},
    {"squeeze", OP(squeeze(x[0], {0, 1})), {real({1, 3, 1})}},
    {"squeeze", OP(squeeze(x[0], 0)), {real({})}},
    {"unsqueeze", OP(unsqueeze(x[0], -1)), {real({2, 3})}},
    {"unsqueeze", OP(unsqueeze(x[0], 0)), {real({})}},
    {"permute", OP(permute(x[0], {2, 0, 1})), {real({2, 3, 4})}},
    {"transpose", OP(transpose(x[0], 0, -1)), {real({2, 3, 4})}},
    {"transpose", OP(transpose(x[0], 0, -1)), {real({})}},
    {"movedim", OP(movedim(x[0], 0, -1)), {real({2, 3, 4})}},
    {"movedim", OP(movedim(x[0], {0, 2}, {1, 0})), {real({2, 3, 4})}},
    {"expand", OP(expand(x[0], {2, -1, 4})), {real({3, 1})}},
    {"expand", OP(expand(x[0], {2, 3})), {real({})}},
    {"expand", OP(expand(x[0], {0, 3})), {real({1, 3})}},
    {"narrow", OP(narrow(x[0], 1, 1, 2)), {real({2, 4})}},
    {"narrow", OP(narrow(x[0], 0, -1, 0)), {real({2, 4})}},
    {"select", OP(select(x[0], -1, -2)), {real({2, 4})}},
    {"select", OP(select(x[0], 0, 1) * select(x[0], 0, 2)), {real({3})}},
    {"cat", OP(cat({x[0], x[1]})), {real({2, 3}), real({1, 3})}},
    {"cat", OP(cat({x[0], x[1], x[0], x[2]}, -1)), {real({2, 3}), real({2, 0}), integers(0, 5, {2, 1})}},
    {"stack", OP(stack({x[0], x[1]})), {real({}), real({})}},
    {"stack", OP(stack({x[0], x[1], x[2]}, -1)), {real({2, 3}), real({2, 3}), real({2, 3})}},

    {"gather", OP(gather(x[0], 1, x[1])), {real({2, 4}), index_below(4, {2, 5})}},
    {"gather", OP(gather(x[0], 0, x[1])), {real({3, 4}), index_below(3, {2, 2})}},
    {"gather", OP(gather(x[0], 0, x[1])), {real({}), index_below(1, {})}},
    {"index_select", OP(index_select(x[0], 1, x[1])), {real({2, 4, 2}), index_below(4, {5})}},
    {"index_select", OP(index_select(x[0], 0, x[1])), {real({3, 2}), integers(0, 3, {}, kInt32)}},
    {"index_select", OP(index_select(x[0], 0, x[1])), {real({3, 2}), index_below(3, {0})}},
    {"__getitem__", OP(x[0][1]), {real({3, 2})}},
    {"__getitem__", OP(x[0][{-1, 0}]), {real({3, 2})}},
    {"__getitem__", OP(x[0][Slice(1, 5, 2)]), {real({6, 2})}},
    {"__getitem__", OP(x[0][{Slice(), Slice({}, {}, -1)}]), {real({2, 3})}},
    {"__getitem__", OP(x[0][Slice(4, 0, -3)] * x[0][Slice(3)]), {real({5})}},
    {"__getitem__", OP(x[0][Slice(2, 1)]), {real({3, 2})}},
    {"__getitem__", OP(x[0][{kNewAxis, kEllipsis, 1}]), {real({2, 3, 2})}},
    {"__getitem__", OP(x[0][0] * sum(x[0][{kEllipsis, 1}]) + sum(x[0])), {real({3, 2})}},
    {"__getitem__", OP(x[0][x[1]]), {real({3}), index_below(3, {})}},
    {"__getitem__", OP(x[0][x[1]]), {real({3, 2}), integers(-3, 3, {2, 2})}},
    {"__getitem__", OP(x[0][{Slice(1), x[1]}]), {real({3, 4}), index_below(4, {5})}},
    {"__getitem__", OP(x[0][{x[1], x[2]}]), {real({3, 4}), integers(-3, 3, {2, 1}), index_below(4, {3})}},
    {"__getitem__", OP(x[0][{x[1], Slice(), x[2]}]), {real({3, 2, 4}), index_below(3, {5}), index_below(4, {})}},
};

}  // namespace
}  // namespace lamina::test
