#pragma once

namespace lamina::internal {

/// Whether derivatives on this thread take a zero tangent or cotangent times an infinite or NaN slope to be zero.
/// Users' code sets it, so it must be one variable even if they hide their symbols.
[[gnu::visibility("default")]] inline constinit thread_local bool zeros_are_strong = false;

}  // namespace lamina::internal
