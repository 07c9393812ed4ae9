#pragma once

// The special functions that the C++ library lacks, or has only in a form that is not thread-safe.
namespace lamina::internal::numerics {

double erfinv(double x);
double lgamma(double x);

/// The derivative of `lgamma` of order `order` + 1.
double polygamma(int order, double x);

/// These give the derivative of an `order` from 0. At a kink, that is the mean of its two sides.
double sinc(int order, double x);
double erfcx(int order, double x);
double i0e(int order, double x);
double i1e(int order, double x);

/// The inverse of the normal distribution function, and of its logarithm.
double normal_quantile(double p);
double normal_quantile_of_log(double log_p);

}  // namespace lamina::internal::numerics
