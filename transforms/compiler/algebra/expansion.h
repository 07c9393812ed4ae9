#pragma once

#include <lamina/transforms/compiler/algebra/term.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

namespace lamina::internal {

using Terms = std::vector<Term>;

/// `term` with one factor replaced by what `node` computes it from, or nothing if its labels do not allow that.
std::optional<Terms> substitute(Rewriter& rewriter, Term term, size_t factor, const Node& node);

/// `terms` with every factor that `is_open` replaced, again and again. It gives nothing if they would grow too many.
std::optional<Terms> expand_fully(Rewriter& rewriter, Terms terms, absl::FunctionRef<bool(ValueId)> is_open);

}  // namespace lamina::internal
