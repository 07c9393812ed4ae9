#include <cmath>
#include <numeric>

#include "support/scratch.h"

namespace lamina::test {
namespace {

using Npy = WithFolder;
using Integers = std::vector<int64_t>;

TEST_F(Npy, SavesWhatNumPyWould) {
  save_npy(path, tensor({1.5F, -2.0F}));
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(contents(), npy_with_header(header + "\n", bytes_of<float>({1.5F, -2.0F})));
}

TEST_F(Npy, WidensEveryFloat16Exactly) {
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  const std::vector<float> values = load_npy(file_of(npy("<f2", "(65536,)", bytes_of(patterns)))).to_vector<float>();
  for (const uint16_t bits : patterns) {
    const int exponent = bits / 1024 % 32;
    const int fraction = bits % 1024;
    ASSERT_EQ(std::signbit(values[bits]), bits >= 0x8000);
    if (exponent == 31) {
      ASSERT_TRUE(fraction == 0 ? std::isinf(values[bits]) : std::isnan(values[bits]));
    } else {
      ASSERT_EQ(std::abs(values[bits]), std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25));
    }
  }
}

TEST_F(Npy, WidensUnsignedIntegersThatFit) {
  const auto load = [&](const char* descr, const std::string& data) {
    return load_npy(file_of(npy(descr, "()", data))).item<int64_t>();
  };
  EXPECT_EQ(load("<u2", "\xfe\xff"), 0xfffe);
  EXPECT_EQ(load(">u4", "\xff\xfe\xfd\xfc"), 0xfffefdfc);
  EXPECT_EQ(load("<u8", little_endian<uint64_t>(INT64_MAX)), INT64_MAX);
  EXPECT_ERROR(load("<u8", little_endian<uint64_t>(uint64_t{1} << 63)), "9223372036854775808 does not fit in int64");
}

TEST_F(Npy, TakesAnyNonzeroByteAsTrue) {
  const Tensor x = load_npy(file_of(npy("|b1", "(4,)", bytes_of<uint8_t>({0, 1, 2, 255}))));
  EXPECT_EQ(x.to_vector<int64_t>(), Integers({0, 1, 1, 1}));
}

TEST_F(Npy, ReadsPython2HeadersInAnyOrder) {
  const std::string header = R"({u'shape':(2L,3L), "fortran_order" :True,'descr':'|u1'})";
  EXPECT_TRUE(holds(load_npy(file_of(npy_with_header(header, "\1\2\3\4\5\6"))), {2, 3}, {1, 3, 5, 2, 4, 6}));
}

TEST_F(Npy, RefusesMalformedHeaders) {
  const std::map<std::string, std::string> causes = {
      {"a text file", "magic string"},
      {std::string("\x93NUMPY\4\0", 8), "version 4.0"},
      {std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12), "past the limit of 65536"},
      {npy_with_header("{'descr': '<f4', 'shape': ()}"), "lacks the key \"fortran_order\""},
      {npy_with_header("{'shape': (), 'shape': ()}"), "repeated key \"shape\""},
      {npy_with_header("{'fortran_order': 1}"), "True or False"},
      {npy_with_header("{'descr"), "a closing quote"},
      {npy_with_header("{} {}"), "expected the end"},
      {npy("<f16", "()"), "dtype \"<f16\" is not supported"},
      {npy("", "()"), "dtype \"\" is not supported"},
      {npy("<f4", "(-1,)"), "expected a size"},
      {npy("<f4", "(99999999999999999999,)"), "expected a size"},
      {npy("<f4", "(4294967296, 4294967296)"), "too large"},
      {npy("|u1", "(1,)", "ab"), "describes 1 bytes of data, but 2 follow"},
  };
  for (const auto& entry : causes) EXPECT_ERROR(load_npy(file_of(entry.first)), entry.second);
}

TEST_F(Npy, AllocatesNothingForDataThatIsAbsent) {
  file_of(npy("<f4", "(1000000000,)"));
  EXPECT_EQ(peak_bytes_of([&] { EXPECT_ERROR(load_npy(path), "truncated"); }), 0);
}

}  // namespace
}  // namespace lamina::test
