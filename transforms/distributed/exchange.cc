#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/transforms/distributed/exchange.h>

#include <algorithm>
#include <map>
#include <vector>

namespace lamina::internal {
namespace {

using enum Exchange::Kind;

MPI_Datatype mpi_type_of(DType dtype) {
  switch (dtype) {
    case kBool:
    case kUInt8: return MPI_UINT8_T;
    case kFloat16:
    case kBFloat16: return MPI_UINT16_T;
    case kInt32: return MPI_INT32_T;
    case kInt64: return MPI_INT64_T;
    case kFloat32: return MPI_FLOAT;
    case kFloat64: return MPI_DOUBLE;
    case kComplex64: return MPI_C_FLOAT_COMPLEX;
    case kComplex128: return MPI_C_DOUBLE_COMPLEX;
  }
  __builtin_unreachable();
}

/// Fills `count` columns of a matrix, in which each rank has written its own row.
int gather_columns(std::byte* first, int count, MPI_Datatype element, MPI_Aint row_bytes, MPI_Comm handle) {
  MPI_Datatype columns = MPI_DATATYPE_NULL;
  MPI_Datatype row = MPI_DATATYPE_NULL;
  check_mpi(MPI_Type_contiguous(count, element, &columns));
  check_mpi(MPI_Type_create_resized(columns, 0, row_bytes, &row));
  check_mpi(MPI_Type_commit(&row));
  const int status = MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, first, 1, row, handle);
  MPI_Type_free(&row);
  MPI_Type_free(&columns);
  return status;
}

/// Works in place on a matrix that has one row, or to gather, one for each rank.
void transmit(const Exchange& exchange, const Tensor& message) {
  if (exchange.communicator.size() == 1) return;
  MPI_Comm handle = exchange.communicator.handle();
  MPI_Datatype element = mpi_type_of(message.dtype());
  const auto element_bytes = static_cast<int64_t>(element_size(message.dtype()));
  const int64_t length = message.size(1);
  for (int64_t start = 0; start < length; start += most_elements_in_a_message) {
    std::byte* first = dense(message).bytes() + start * element_bytes;
    const auto count = static_cast<int>(std::min(most_elements_in_a_message, length - start));
    if (exchange.sums()) {
      check_mpi(MPI_Allreduce(MPI_IN_PLACE, first, count, element, MPI_SUM, handle));
    } else if (exchange.kind == kBroadcast) {
      check_mpi(MPI_Bcast(first, count, element, exchange.root, handle));
    } else {
      check_mpi(gather_columns(first, count, element, length * element_bytes, handle));
    }
  }
}

}  // namespace

Shape result_shape(const Exchange& exchange, const Shape& operand) {
  return exchange.kind == kAllGather ? with_dim(operand, 0, exchange.communicator.size()) : operand;
}

DType result_dtype(const Exchange& exchange, DType operand) {
  return exchange.sums() && !is_inexact(operand) ? kInt64 : operand;
}

TensorList exchange_elements(const Exchange& exchange, std::span<const Tensor> operands) {
  const bool gathers = exchange.kind == kAllGather;
  const int rows = gathers ? exchange.communicator.size() : 1;
  const int own_row = gathers ? exchange.communicator.rank() : 0;
  const bool sends = exchange.kind != kBroadcast || exchange.communicator.rank() == exchange.root;
  std::map<DType, std::vector<size_t>> by_dtype;
  for (size_t i = 0; i < operands.size(); ++i) by_dtype[result_dtype(exchange, operands[i].dtype())].push_back(i);

  TensorList results;
  results.resize(operands.size());
  for (const auto& [dtype, members] : by_dtype) {
    int64_t length = 0;
    for (const size_t i : members) length += operands[i].numel();
    const Tensor message = uninitialized({rows, length}, exchange.sums() ? computing_dtype(dtype) : dtype);
    int64_t start = 0;
    for (const size_t i : members) {
      const Shape& shape = operands[i].shape();
      const Strides strides = row_major_strides(shape);
      const Tensor own = dense(message).view(shape, strides, own_row * length + start);
      if (sends) backend::copy_into(own, operands[i]);
      results[i] = gathers ? dense(message).view(with_dim(shape, 0, rows), with_dim(strides, 0, length), start) : own;
      start += operands[i].numel();
    }
    transmit(exchange, message);
    for (const size_t i : members) {
      if (results[i].dtype() != dtype) results[i] = backend::contiguous(results[i], dtype);
    }
  }
  return results;
}

}  // namespace lamina::internal
