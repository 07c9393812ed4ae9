#include "sweep/row.h"

namespace lamina::test {
namespace {

// A factory takes no tensor, so each row mixes its result with one that is transformed.
const Rows kFactoryRows = {
    {"zeros", OP(x[0] + zeros({2, 3})), {real({3})}},
    {"ones", OP(x[0] * ones({2, 1})), {real({3})}},
    {"full", OP(x[0] * full({3}, 1.5)), {real({3})}},
    {"eye", OP(x[0] * eye(2, 3)), {real({3})}},
    {"arange", OP(x[0] * arange(1, 7, 2)), {real({3})}},
    {"linspace", OP(x[0] * linspace(-1, 1, 3)), {real({3})}},
    {"random_key", OP(x[0] * rand(random_key(1), {3})), {real({3})}},
};

}  // namespace
}  // namespace lamina::test
