#include "sweep/row.h"

namespace lamina::test {
namespace {

const Rows kContractionRows = {
    {"kron", OP(kron(x[0], x[1])), {real({2, 2}), real({3})}},
    {"tensordot", OP(tensordot(x[0], x[1], 1)), {real({2, 3}), real({3, 2})}},
    {"tensordot", OP(tensordot(x[0], x[1], {2, 0}, {0, 1})), {real({2, 2, 3}), real({3, 1})}},
    {"einsum", OP(einsum("bi,kij,bj->kb", x)), {real({2, 3}), real({2, 3, 2}), real({2, 2})}},
    {"einsum", OP(einsum("iji", x[0])), {real({2, 3, 2})}},
    {"einsum", OP(einsum("...ik,...j->...j", x)), {real({2, 1, 2, 2}), real({2, 3})}},
    {"linalg.cross", OP(linalg::cross(x[0], x[1], 0)), {real({3, 2}), real({3, 1})}},
    {"squared_cdist", OP(squared_cdist(x[0], x[1])), {real({2, 3, 2}), real({4, 2})}},
    {"cdist",
     OP(std::vector{cdist(x[0], x[1]), cdist(x[0], x[1], 1), cdist(x[0], x[1], 3)}),
     {real({2, 2, 2}), real({3, 2})}},
};

}  // namespace
}  // namespace lamina::test
