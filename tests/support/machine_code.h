#pragma once

#include <lamina/transforms/compiler/tuning.h>

#include <cstdlib>
#include <map>
#include <string>

namespace lamina::test {

/// `tuning`, with machine code for what LAMINA_TEST_CPU names: native by default, avx2, baseline, or none, which leaves
/// the work to the kernels.
inline internal::Tuning with_machine_code(internal::Tuning tuning) {
  using enum internal::Code;
  const std::map<std::string, internal::Code> codes = {
      {"native", kNative}, {"avx2", kAvx2}, {"baseline", kBaseline}, {"none", kNone}};
  const char* name = std::getenv("LAMINA_TEST_CPU");
  tuning.code = codes.at(name != nullptr ? name : "native");
  return tuning;
}

}  // namespace lamina::test
