#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/kernels/lanewise_product.h>
#include <lamina/tensor/cpu/simd/indirect_gemm.h>

namespace lamina::internal::backend {

std::optional<int> lane_label(const Factor& a, const Factor& b, const Roles& roles) {
  constexpr int64_t kLongBatch = 48;
  const int* label = std::ranges::max_element(roles.batch, {}, [&](int each) { return a.size(each); });
  if (label == roles.batch.end() || a.size(*label) < kLongBatch || !is_floating_point(a.x.dtype())) return std::nullopt;
  const int64_t m = a.merged_size(roles.m), n = b.merged_size(roles.n), k = a.merged_size(roles.k);
  // Moving the batch innermost takes a copy, which only the smallest matrices repay.
  const int64_t most_elements = a.stride(*label) == 1 && b.stride(*label) == 1 ? 256 : 36;
  return std::max({m * k, k * n, m * n}) <= most_elements ? std::optional(*label) : std::nullopt;
}

Tensor lanewise_product_of(Factor a, Factor b, Roles roles, int lane, const Dims& labels, const TensorType& result) {
  if (a.stride(lane) != 1) a.x = repacked(a.x, a.order_of({lane}));
  if (b.stride(lane) != 1 || !b.merged_stride(roles.k)) b.x = repacked(b.x, b.order_of({lane, roles.k}));
  Tensor out;
  const Factor c{out, labels};
  out = uninitialized(result.shape, packed_strides(result.shape, c.order_of({lane})), result.dtype);

  // Each column of a product is a task of its own.
  roles.batch.erase(std::ranges::find(roles.batch, lane));
  roles.n.append(roles.batch.begin(), roles.batch.end());
  const Loop columns = loop_over(roles.n, a, b, c);
  const Offsets a_rows = a.offsets_of(roles.m), a_columns = a.offsets_of(roles.k), c_rows = c.offsets_of(roles.m);
  const int64_t b_stride = b.merged_stride(roles.k).value();
  const auto bytes = static_cast<int64_t>(element_size(result.dtype));
  constexpr int64_t kInCache = 128;
  parallel_for(c.size(lane), columns.count() * std::ssize(a_rows), [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kInCache) {
      columns.for_each(0, columns.count(), [&](const Loop::Steps& offsets) {
        multiply({.a = dense(a.x).bytes() + offsets[0] + first * bytes,
                  .a_rows = a_rows,
                  .a_columns = a_columns,
                  .b = dense(b.x).bytes() + offsets[1] + first * bytes,
                  .b_stride = b_stride,
                  .c = dense(out).bytes() + offsets[2] + first * bytes,
                  .c_rows = c_rows.data(),
                  .width = std::min(kInCache, end - first),
                  .accumulate = false,
                  .lanewise = true},
                 result.dtype);
      });
    }
  });
  return out;
}

}  // namespace lamina::internal::backend
