// All of lamina's public interface. Names in `lamina::internal` are not part of it.
#pragma once

#include <lamina/functorch/introspection.h>
#include <lamina/tensor/core/error.h>
#include <lamina/tensor/core/memory.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/cpu/threads.h>
#include <lamina/tensor/nn/linear.h>
#include <lamina/tensor/nn/loss.h>
#include <lamina/tensor/nn/softmax.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/sorting.h>
#include <lamina/tensor/ops/subscript.h>
#include <lamina/transforms/grad.h>
#include <lamina/transforms/jvp.h>
#include <lamina/transforms/tree.h>
#include <lamina/transforms/vjp.h>
#include <lamina/transforms/vmap.h>
