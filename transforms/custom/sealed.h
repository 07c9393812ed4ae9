#pragma once

#include <lamina/functorch/bodies/custom_rules.h>
#include <lamina/tensor/core/error.h>

#include <string>

namespace lamina::internal {

/// A part of a custom operation read the elements of a tensor that a transform needed to follow.
class UnfollowableRead : public Error {
 public:
  using Error::Error;
};

/// `f`, a user's `part` ("body", "vjp rule") of `operation`, under guards that turn each way of silently losing a
/// derivative into an error: capturing a wrapped tensor, reading one, and drawing random numbers that a second run
/// would not repeat.
LeafFunction sealed(std::string operation, std::string part, LeafFunction f);

}  // namespace lamina::internal
