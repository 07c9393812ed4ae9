/* Holds the exported Jacobians against their closed form, for each processor that this one can stand in for. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "jacobian_0.h"
#ifdef __x86_64__
#include "jacobian_1.h"
#include "jacobian_2.h"
#include "jacobian_3.h"
#endif

enum { kPoints = 37, kMostWorkspace = 1 << 16 };
_Static_assert(JACOBIAN_0_WORKSPACE_BYTES <= kMostWorkspace, "the workspace is too small");

static int is_right(int (*jacobian)(const double*, double*, void*), const char* name) {
  static double workspace[kMostWorkspace / sizeof(double)];
  double x[kPoints][2];
  double result[kPoints][4];
  for (int i = 0; i < kPoints; ++i) {
    x[i][0] = 0.5 + 0.1 * i;
    x[i][1] = 1.5 - 0.07 * i;
  }
  int right = jacobian(&x[0][0], &result[0][0], workspace) == 0;
  for (int i = 0; i < kPoints; ++i) {
    const double a = x[i][0];
    const double b = x[i][1];
    const double expected[4] = {2 * cos(a) * exp(b), 2 * sin(a) * exp(b), 3 * pow(b, 5) / a, 15 * log(a) * pow(b, 4)};
    for (int j = 0; j < 4; ++j) right = right && fabs(result[i][j] - expected[j]) <= 1e-13 * fabs(expected[j]);
  }
  x[kPoints - 1][0] = -1;
  const char* message = jacobian_0_error(jacobian(&x[0][0], &result[0][0], workspace));
  right = right && strcmp(message, "check: \"x\" */ must be positive ?\?/\n") == 0;
  printf("%s: %s\n", name, right ? "right" : "wrong");
  return right;
}

int main(void) {
  int right = is_right(jacobian_0, "native");
#ifdef __x86_64__
  right &= is_right(jacobian_1, "x86-64");
  if (__builtin_cpu_supports("avx2")) right &= is_right(jacobian_2, "x86-64-v3");
  if (__builtin_cpu_supports("avx512dq")) right &= is_right(jacobian_3, "x86-64-v4");
#endif
  return !right;
}
