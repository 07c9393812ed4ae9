#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

#include "support/scratch.h"

namespace lamina::test {
namespace {

using Profiles = WithFolder;

Profile::Row row_for(const Profile& profile, const std::string& operation, const std::string& kernel) {
  const auto found = std::ranges::find_if(profile.rows, [&](const Profile::Row& row) {
    return row.operation == operation && row.kernel.starts_with(kernel);
  });
  return found != profile.rows.end() ? *found : Profile::Row();
}

TEST_F(Profiles, CountTheKernelsAndTheMemoryOfEachOperation) {
  const auto f = [](const Tensor& x) { return sum(sin(sin(outer(x, x)))); };
  const Tensor x = ones({500});
  reset_peak_memory();
  zeros({1'000'000}, kFloat64);
  const size_t peak_before = memory_stats().peak_bytes;

  const Profile eager = profile(grad(f), x);
  EXPECT_EQ(row_for(eager, "sin", "sin").calls, 2);
  EXPECT_EQ(row_for(eager, "derivative of sin", "cos").calls, 2);
  EXPECT_NEAR(row_for(profile(f, x), "sin", "sin").peak_bytes, 3e6, 1e5);
  EXPECT_NEAR(profile(f, x).peak_bytes, 3e6, 1e5);
  EXPECT_EQ(memory_stats().peak_bytes, peak_before);

  const auto compiled = compile(f);
  compiled(x);
  const Profile fused = profile(compiled, x);
  EXPECT_EQ(row_for(fused, "sin", "sin").calls, 0);
  EXPECT_TRUE(std::ranges::any_of(fused.rows, [](const Profile::Row& row) { return row.kernel.starts_with("Fused"); }));
  EXPECT_ERROR(compile([&](const Tensor& y) { return profile(f, y), y; })(x), "profile: cannot be used inside compile");
}

TEST_F(Profiles, KeepAUsersNameAsText) {
  const std::string name = "a \"b\"\n\xff";
  const Profile custom = profile(custom_op(name, [](const Tensor& x) { return -x; }), ones({2}));
  custom.save_trace(path);
  const nlohmann::json events = nlohmann::json::parse(contents());
  EXPECT_EQ(events.at(0).at("args").at("kernel"), "a \"b\"\n\uFFFD");
  std::ostringstream table;
  table << custom;
  EXPECT_EQ(std::ranges::count(table.str(), '\n'), 3);
}

}  // namespace
}  // namespace lamina::test
