#include <gtest/gtest.h>

#include "sweep/row.h"

namespace lamina::test {
namespace {

TEST(Coverage, EveryOperationHasARow) {
  // `vmap` refuses these, since the shape or the C++ value of the result depends on the data.
  const std::set<std::string> data_dependent = {"allclose", "nonzero"};
  const std::set<std::string> rows = row_names();
  for (const std::string& name : schema::operations()) {
    EXPECT_TRUE(rows.contains(name) || data_dependent.contains(name)) << name << " has no row in tests/sweep";
  }
}

}  // namespace
}  // namespace lamina::test
