#include "sweep/row.h"

namespace lamina::test {
namespace {

const Rows kSpecialRows = {
    {"sinc", OP(sinc(x[0])), {real({2, 3})}},
    {"polygamma", OP(polygamma(2, x[0])), {positive({2, 3})}},
    {"copysign", OP(copysign(x[0], x[1])), {real({2, 3}), real({3})}},
    {"special.erfcx", OP(special::erfcx(x[0])), {real({2, 3})}},
    {"special.ndtr", OP(special::ndtr(x[0])), {real({2, 3})}},
    {"special.log_ndtr", OP(special::log_ndtr(x[0])), {real({2, 3})}},
    {"special.i0e", OP(special::i0e(x[0])), {real({2, 3})}},
    {"special.i1e", OP(special::i1e(x[0])), {real({2, 3})}},
    {"special.ndtri", OP(special::ndtri(x[0])), {between(0.05, 0.95, {2, 3})}},
    {"special.xlog1py", OP(special::xlog1py(x[0], x[1])), {real({2, 3}), positive({3})}},
    {"special.gammainc", OP(special::gammainc(x[0], x[1])), {positive({2, 1}), between(0.5, 5, {3})}},
    {"special.gammaincc", OP(special::gammaincc(x[0], x[1])), {positive({3}), between(0.5, 5, {3})}},
    {"cummax", OP(cummax(x[0], 1)), {real({2, 4})}},
    {"cummin", OP(cummin(x[0], 0)), {real({4, 2})}},
    {"logcumsumexp", OP(logcumsumexp(x[0], 1)), {real({2, 4})}},
    {"median", OP(median(x[0], 1)), {real({2, 4})}},
    {"median", OP(median(x[0])), {real({3, 3})}},
    {"quantile", OP(quantile(x[0], 0.3, 1)), {real({2, 4})}},
    {"quantile", OP(quantile(x[0], tensor({0.1, 0.6}), {}, true, kMidpoint)), {real({2, 2})}},
    {"tril_indices", OP(x[0][{tril_indices(3, 3)[0], tril_indices(3, 3)[1]}]), {real({3, 3})}},
    {"triu_indices", OP(x[0][triu_indices(2, 3, 1)]), {real({3})}},

    {"rand_like", OP(rand_like(x[0], ones({3}))), {key()}},
    {"randn_like", OP(randn_like(x[0], ones({3}))), {key()}},
    {"rand_gamma", OP(rand_gamma(x[0], x[1])), {key(), positive({3})}},
    {"rand_beta", OP(rand_beta(x[0], x[1], x[2])), {key(), between(1, 3, {2}), between(1, 3, {})}},
    {"rand_dirichlet", OP(rand_dirichlet(x[0], x[1])), {key(), positive({3})}},
    {"rand_truncated_normal",
     OP(rand_truncated_normal(x[0], x[1], x[2])),
     {key(), between(-2, 0.5, {3}), between(1, 2, {})}},
    {"rand_poisson", OP(rand_poisson(x[0], x[1])), {key(), positive({3})}},
    {"rand_categorical", OP(rand_categorical(x[0], x[1])), {key(), real({2, 3})}},
};

}  // namespace
}  // namespace lamina::test
