#pragma once

// The special functions that the C++ library lacks, or has only in a form that is not thread-safe.
namespace lamina::internal::special {

double erfinv(double x);
double lgamma(double x);

/// The derivative of `lgamma` of order `order` + 1.
double polygamma(int order, double x);

}  // namespace lamina::internal::special
