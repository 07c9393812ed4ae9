#include <absl/strings/str_split.h>
#include <lamina/tensor/core/system_limits.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <vector>

namespace lamina::internal {
namespace {

using Path = std::filesystem::path;

/// The numbers that a file starts with. They are 0 where it is missing, or says "max" or -1.
std::array<uint64_t, 2> numbers_in(const Path& file) {
  int64_t first = 0;
  int64_t second = 0;
  std::ifstream(file) >> first >> second;
  return {static_cast<uint64_t>(std::max<int64_t>(first, 0)), static_cast<uint64_t>(std::max<int64_t>(second, 0))};
}

void apply_group(const Path& group, ContainerLimits& limits) {
  const std::array<uint64_t, 2> version_1 = {numbers_in(group / "cpu.cfs_quota_us")[0],
                                             numbers_in(group / "cpu.cfs_period_us")[0]};
  for (const auto& [quota, period] : {numbers_in(group / "cpu.max"), version_1}) {
    if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, (quota + period - 1) / period);
  }
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    if (const uint64_t bytes = numbers_in(group / file)[0]; bytes > 0) limits.bytes = std::min(limits.bytes, bytes);
  }
}

}  // namespace

ContainerLimits container_limits(const std::string& root) {
  ContainerLimits limits;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // A line is "number:controllers:path". Version 2 names no controllers.
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    // A container sees its own group at the top, so the folders below that may not exist.
    Path group = root + "/sys/fs/cgroup/" + parts[1];
    apply_group(group, limits);
    for (const Path& name : Path(parts[2]).relative_path()) apply_group(group /= name, limits);
  }
  return limits;
}

int allowed_cores() {
  std::array<cpu_set_t, 8> mask{};  // Each has room for 1,024 cores.
  // The calling thread may have been pinned to fewer cores than the main one.
  sched_getaffinity(getpid(), sizeof(mask), mask.data());
  return std::max(CPU_COUNT_S(sizeof(mask), mask.data()), 1);
}

uint64_t address_space_limit() {
  rlimit all{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  return std::min(all.rlim_cur, data.rlim_cur);
}

}  // namespace lamina::internal
