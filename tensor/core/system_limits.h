#pragma once

#include <cstdint>
#include <limits>
#include <string>

// What the system allows this process.
namespace lamina::internal {

inline constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();

struct ContainerLimits {
  uint64_t cores = kUnlimited;  ///< The CPU quota, rounded up.
  uint64_t bytes = kUnlimited;
};

/// The tightest limits of the process's control groups, of version 1 or 2. `root` is where /proc and /sys are.
ContainerLimits container_limits(const std::string& root = "");

/// The cores in the process's affinity mask.
int allowed_cores();

/// The limit that `ulimit -v` or `ulimit -d` sets, which can change at any time.
uint64_t address_space_limit();

}  // namespace lamina::internal
