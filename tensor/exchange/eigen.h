#pragma once

#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/buffer/buffer.h>
#include <lamina/tensor/buffer/contiguous_data.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>

#include <Eigen/Core>
#include <algorithm>
#include <type_traits>
#include <utility>

// Shares memory with Eigen 3.4 or later, which a program that includes this must find for itself. A type that is a
// vector at compile time matches a tensor of one dim, and any other a tensor of two.
namespace lamina {
namespace internal {

template <template <class> class Base, class Derived>
void accept_eigen(const Base<Derived>& m);

template <class M>
concept EigenDense = requires(M m) { internal::accept_eigen<Eigen::DenseBase>(m); };

template <class M>
concept OwnsEigenMemory = requires(M m) { internal::accept_eigen<Eigen::PlainObjectBase>(m); };

template <class M>
concept HasEigenMemory = (std::remove_cvref_t<M>::Flags & Eigen::DirectAccessBit) != 0;

template <class Plain>
using StridedMap = Eigen::Map<Plain, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

template <class M>
Shape eigen_shape(const M& m) {
  return M::IsVectorAtCompileTime ? Shape{m.size()} : Shape{m.rows(), m.cols()};
}

template <class M>
Buffer eigen_elements(const M& m) {
  const Strides strides = M::IsVectorAtCompileTime ? Strides{m.innerStride()} : Strides{m.rowStride(), m.colStride()};
  return Buffer(const_cast<typename M::Scalar*>(m.data()), eigen_shape(m), strides);
}

template <class M>
Tensor eigen_copy(const M& m) {
  using Element = typename M::Scalar;
  using RowMajor = Eigen::Matrix<Element, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Tensor copy = uninitialized(eigen_shape(m), element_dtype<Element>());
  Eigen::Map<RowMajor>(dense(copy).data<Element>(), m.rows(), m.cols()).noalias() = m.matrix();
  return copy;
}

inline void check_eigen_size(const Shape& shape, const char* what, int64_t size, int fixed, int most) {
  if (fixed != Eigen::Dynamic && size != fixed) {
    fail("got shape ", shape, " for an Eigen type of ", fixed, " ", what, ".");
  }
  if (most != Eigen::Dynamic && size > most) {
    fail("got shape ", shape, " for an Eigen type of at most ", most, " ", what, ".");
  }
}

/// A map of the tensor `plain`, if its dtype and shape suit `Plain`.
template <class Plain>
StridedMap<Plain> eigen_map(const Tensor& plain) {
  using Element = typename Plain::Scalar;
  check_addressable(plain, element_dtype<Element>());
  constexpr int kRank = Plain::IsVectorAtCompileTime ? 1 : 2;
  const Shape& shape = plain.shape();
  if (plain.dim() != kRank) {
    fail("got shape ", shape, ", but an Eigen ", kRank == 1 ? "vector needs one dim." : "matrix needs two dims.");
  }
  const int64_t rows = kRank == 1 && Plain::IsRowMajor ? 1 : shape.front();
  const int64_t columns = kRank == 1 && !Plain::IsRowMajor ? 1 : shape.back();
  check_eigen_size(shape, "rows", rows, Plain::RowsAtCompileTime, Plain::MaxRowsAtCompileTime);
  check_eigen_size(shape, "columns", columns, Plain::ColsAtCompileTime, Plain::MaxColsAtCompileTime);

  int64_t outer = dense(plain).strides().front();
  int64_t inner = dense(plain).strides().back();
  if (!Plain::IsRowMajor) std::swap(outer, inner);
  return {dense(plain).data<Element>(), rows, columns, {outer, inner}};
}

}  // namespace internal

/// An `Eigen::Map` with any strides, which keeps its memory alive. It can be written unless `Plain` is const.
template <class Plain>
class EigenView : public internal::StridedMap<Plain> {
  using Map = internal::StridedMap<Plain>;

 public:
  EigenView(const EigenView&) = default;

  /// As for any map, assignment writes the elements.
  using Map::operator=;
  EigenView& operator=(const EigenView& other) {
    Map::operator=(other);
    return *this;
  }

 private:
  template <class P>
  friend EigenView<const P> to_eigen(const Tensor& x);
  template <class P>
  friend EigenView<P> to_eigen(const Buffer& buffer);

  explicit EigenView(Tensor plain) : Map(internal::eigen_map<Plain>(plain)), owner_(std::move(plain)) {}

  Tensor owner_;
};

/// The elements of `x`, to read as a `Plain` such as `Eigen::MatrixXd` or `Eigen::Vector3f`. They are copied only if
/// `x` is broadcast, since `Eigen::Ref` would take its stride of 0 for 1. A tensor that a transform has wrapped is
/// refused.
template <class Plain>
EigenView<const Plain> to_eigen(const Tensor& x) {
  const internal::Call call("to_eigen");
  const Tensor plain = internal::read_operand(x);
  const bool is_broadcast = std::ranges::count(internal::dense(plain).strides(), 0) > 0;
  return EigenView<const Plain>(is_broadcast ? contiguous(plain) : plain);
}

/// The elements of `buffer`, to read and write. Like `write_data`, this counts as a write.
template <class Plain>
EigenView<Plain> to_eigen(const Buffer& buffer) {
  const internal::Call call("to_eigen");
  EigenView<Plain> view(internal::BufferAccess::elements(buffer));
  buffer.write_data<typename Plain::Scalar>();
  return view;
}

/// A copy of a matrix, array, block, map or expression.
template <internal::EigenDense M>
Tensor from_eigen(const M& m) {
  const internal::Call call("from_eigen");
  return internal::eigen_copy(m);
}

/// A view of a named matrix, array, block or map. Its elements must stay alive and unchanged until all that uses the
/// view has been computed: inside `grad` or `compile`, that is after the function has returned.
template <internal::EigenDense M>
Tensor view_from_eigen(M&& m) {
  static_assert(std::is_lvalue_reference_v<M> && internal::HasEigenMemory<M>,
                "lamina: view_from_eigen needs a named matrix, block or map. Use from_eigen for a copy.");
  const internal::Call call("view_from_eigen");
  return internal::eigen_elements(m).view();
}

/// The elements of a matrix, array, block or map, never copied, for either side to write. Keep them alive meanwhile.
template <internal::EigenDense M>
Buffer buffer_from_eigen(M&& m) {
  using Type = std::remove_reference_t<M>;
  static_assert(internal::HasEigenMemory<M> && (Type::Flags & Eigen::LvalueBit) != 0 && !std::is_const_v<Type>,
                "lamina: buffer_from_eigen needs elements that can be written. Use from_eigen to read them.");
  static_assert(std::is_lvalue_reference_v<M> || !internal::OwnsEigenMemory<M>,
                "lamina: buffer_from_eigen would outlive a temporary matrix. Name it, or use from_eigen for a copy.");
  const internal::Call call("buffer_from_eigen");
  return internal::eigen_elements(m);
}

}  // namespace lamina
