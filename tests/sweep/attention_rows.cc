#include "sweep/row.h"

namespace lamina::test {
namespace {

Input small(const Shape& shape) { return between(-0.7, 0.7, shape); }

const Rows kAttentionRows = {
    {"scaled_dot_product_attention",
     OP(scaled_dot_product_attention(x[0], x[1], x[2], {}, {.is_causal = true})),
     {real({2, 3, 2}), real({3, 2}), real({3, 2})}},
    {"scaled_dot_product_attention",
     OP(scaled_dot_product_attention(x[0], x[1], x[2], x[3])),
     {real({3, 2}), real({2, 2}), real({2, 3}), boolean({3, 2})}},
    {"scaled_dot_product_attention",
     OP(scaled_dot_product_attention(x[0], x[1], x[1], x[2], {.scale = 0.3, .enable_gqa = true})),
     {real({4, 1, 2}), real({2, 3, 2}), real({3})}},
    {"scaled_dot_product_attention",
     OP(scaled_dot_product_attention(x[0], x[0], x[0], {}, {.dropout_p = 0.3, .dropout_key = x[1]})),
     {real({3, 2}), key()}},
    {"multi_head_attention",
     OP(multi_head_attention(x[0], x[0], x[0], {x[1], x[2], x[3], {}}, 2, {.is_causal = true})),
     {real({3, 4}), small({12, 4}), small({12}), small({4, 4})}},
    {"multi_head_attention",
     OP(multi_head_attention(x[0], x[1], x[1], {x[2], {}, eye(2, kFloat32), {}}, 2, {.key_padding_mask = x[3]})),
     {real({2, 2, 2}), real({2, 3, 2}), small({6, 2}), boolean({2, 3})}},
    {"dropout", OP(dropout(x[0], x[1], 0.4)), {key(), real({2, 3})}},
    {"dropout", OP(dropout(x[0], 0.4, /*training=*/false)), {real({3})}},
    {"normalize", OP(normalize(x[0])), {real({2, 3})}},
    {"normalize", OP(normalize(x[0], {.p = 3, .dim = 0})), {real({3})}},
    {"cosine_similarity", OP(cosine_similarity(x[0], x[1])), {real({2, 3}), real({3})}},
};

}  // namespace
}  // namespace lamina::test
