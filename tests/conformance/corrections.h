#pragma once

#include "conformance/case.h"

namespace lamina::conformance {

/// `recorded`, with the right outcome if it is one of the cases where PyTorch's is not.
Case corrected(Case recorded);

}  // namespace lamina::conformance
