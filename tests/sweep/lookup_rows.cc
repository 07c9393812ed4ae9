#include "sweep/row.h"

namespace lamina::test {
namespace {

/// Three offsets into five indices, which start at 0 and do not decrease.
Input offsets() {
  return {{3}, kInt64, 0, 6, [](const Tensor& x) { return sort(x).values * (arange(3, kInt64) > 0); }};
}

/// Some of the points are outside the image.
Input grid(const Shape& shape) { return between(-1.4, 1.4, shape); }

const Rows kLookupRows = {
    {"embedding", OP(embedding(x[0], x[1])), {index_below(4, {2, 3}), real({4, 2})}},
    {"embedding", OP(embedding(x[0], x[1])), {index_below(4, {}), real({4, 2})}},
    {"embedding", OP(embedding(x[0], x[1], -1)), {index_below(3, {4}), real({3, 2})}, kByDefinition},
    {"embedding_bag", OP(embedding_bag(x[0], x[1])), {index_below(4, {3}), real({4, 2})}},
    {"embedding_bag", OP(embedding_bag(x[0], x[1], {}, {.padding_idx = 1})), {index_below(3, {2, 3}), real({3, 2})}},
    {"embedding_bag", OP(embedding_bag(x[0], x[1], x[2], kMax)), {index_below(4, {5}), real({4, 2}), offsets()}},
    {"embedding_bag",
     OP(embedding_bag(x[0], x[1], x[2], {.include_last_offset = true})),
     {index_below(4, {5}), real({4, 2}), offsets()}},
    {"embedding_bag",
     OP(embedding_bag(x[0], x[1], x[2], {.mode = kSum, .per_sample_weights = x[3]})),
     {index_below(4, {5}), real({4, 2}), offsets(), real({5})}},

    {"interpolate", OP(interpolate(x[0], {.scale_factor = {1.5}})), {real({2, 1, 2, 3})}},
    {"interpolate", OP(interpolate(x[0], {.size = {3, 2}, .mode = kNearestExact})), {real({2, 2, 3})}},
    {"interpolate", OP(interpolate(x[0], {.size = 5, .mode = kLinear})), {real({2, 3})}},
    {"interpolate", OP(interpolate(x[0], {.size = 3, .mode = kBilinear, .align_corners = true})), {real({1, 2, 4})}},
    {"interpolate", OP(interpolate(x[0], {.size = {2, 4}, .mode = kBicubic})), {real({2, 1, 3, 2})}},
    {"interpolate", OP(interpolate(x[0], {.size = {3, 1, 3}, .mode = kTrilinear})), {real({1, 2, 2, 2})}},
    {"interpolate", OP(interpolate(x[0], {.size = 2, .mode = kArea})), {real({1, 2, 5})}},
    {"grid_sample", OP(grid_sample(x[0], x[1])), {real({2, 2, 2, 3}), grid({2, 1, 2, 2})}},
    {"grid_sample", OP(grid_sample(x[0], x[1], kNearest)), {real({2, 2, 3}), grid({2, 2, 2})}},
    {"grid_sample", OP(grid_sample(x[0], x[1], {kBicubic, kReflection})), {real({1, 3, 3}), grid({1, 2, 2})}},
    {"grid_sample", OP(grid_sample(x[0], x[1], {kBilinear, kBorder, true})), {real({1, 2, 2, 2}), grid({1, 1, 2, 3})}},
};

}  // namespace
}  // namespace lamina::test
