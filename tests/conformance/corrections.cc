#include "conformance/corrections.h"

#include <map>

namespace lamina::conformance {
namespace {

/// Calls that PyTorch accepts and lamina refuses, each with the reason that the error must give.
const std::map<std::string, std::string> kRefusals = {
    {"nn/nll_loss/14", "the mean divides by the weight of the one example"},
};

}  // namespace

Case corrected(Case recorded) {
  if (const auto refusal = kRefusals.find(recorded.id); refusal != kRefusals.end()) {
    recorded.must_be_refused = true;
    recorded.reason = refusal->second;
  }
  return recorded;
}

}  // namespace lamina::conformance
