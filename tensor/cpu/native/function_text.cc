#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/executors.h>
#include <lamina/tensor/cpu/native/function_text.h>
#include <lamina/tensor/cpu/threefry.h>

#include <array>
#include <bit>
#include <numeric>
#include <string>
#include <vector>

namespace lamina::internal::backend {
namespace {

using absl::StrCat;

int bits_of(DType dtype) { return dtype == kBool ? 1 : 8 * static_cast<int>(element_size(dtype)); }
bool is_signed(DType dtype) { return dtype == kInt32 || dtype == kInt64; }
DType stored_as(DType dtype) { return dtype == kBool ? kUInt8 : dtype; }

Operand whole_like(int64_t number, const Operand& x) { return constant_operand(number, x.dtype, x.lanes); }

#ifdef __x86_64__
constexpr bool kHasVectorLibrary = true;
#else
constexpr bool kHasVectorLibrary = false;
#endif

}  // namespace

std::string type_text(DType dtype, int lanes) {
  const std::string element = dtype == kFloat32 ? "float" : dtype == kFloat64 ? "double" : StrCat("i", bits_of(dtype));
  return lanes == 1 ? element : StrCat("<", lanes, " x ", element, ">");
}

std::string Operand::type() const { return type_text(dtype, lanes); }

std::string Operand::suffix() const {
  return StrCat(lanes == 1 ? "" : StrCat("v", lanes), is_floating_point(dtype) ? "f" : "i", bits_of(dtype));
}

Operand constant_operand(uint64_t bits, DType dtype, int lanes) {
  // The language writes a float as the double of the same value.
  if (dtype == kFloat32) bits = std::bit_cast<uint64_t, double>(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  const Operand one{is_floating_point(dtype) && !is_half(dtype) ? StrCat("0x", absl::Hex(bits, absl::kZeroPad16))
                                                                : StrCat(static_cast<int64_t>(bits)),
                    dtype};
  return lanes == 1 ? one : Operand{StrCat("splat (", one.typed(), ")"), dtype, lanes};
}

std::string FunctionText::at_start(const std::string& instruction) {
  std::string name = fresh("%t");
  absl::StrAppend(&prologue_, " ", name, " = ", instruction, "\n");
  return name;
}

Operand FunctionText::compute(Opcode opcode, DType result, std::span<const Operand> x) {
  switch (opcode.kind) {
    case Opcode::kUnary: return unary(static_cast<Unary::Function>(opcode.function), x[0]);
    case Opcode::kBinary: return binary(static_cast<Binary::Function>(opcode.function), x[0], x[1]);
    case Opcode::kWhere: return select(x[0], x[1], x[2]);
    case Opcode::kCast: return cast(x[0], result);
    default: return call_tile_kernel(opcode, "a product", x);
  }
}

Operand FunctionText::call(const std::string& function, DType result, int lanes, std::span<const Operand> x) {
  const auto list = [&](std::string (Operand::*text)() const) {
    return absl::StrJoin(x, ", ", [&](std::string* out, const Operand& operand) { *out += (operand.*text)(); });
  };
  const std::string head = StrCat(type_text(result, lanes), " @", function, "(");
  module_.declarations.insert(StrCat("declare ", head, list(&Operand::type), ") nounwind willreturn memory(none)\n"));
  return {value("call ", head, list(&Operand::typed), ")"), result, lanes};
}

Operand FunctionText::splat(const Operand& x, int lanes) {
  const Operand first = with_lane({"poison", x.dtype, lanes}, x, 0);
  return shuffle(first, first, std::vector<int>(lanes));
}

Operand FunctionText::lane(const Operand& x, const std::string& number) {
  return x.lanes == 1 ? x : Operand{value("extractelement ", x.typed(), ", i64 ", number), x.dtype};
}

Operand FunctionText::with_lane(const Operand& vector, const Operand& x, int number) {
  if (vector.lanes == 1) return x;
  return {value("insertelement ", vector.typed(), ", ", x.typed(), ", i64 ", number), x.dtype, vector.lanes};
}

Operand FunctionText::shuffle(const Operand& a, const Operand& b, std::span<const int> picks) {
  const auto lanes = static_cast<int>(picks.size());
  return {value("shufflevector ", a.typed(), ", ", b.typed(), ", <", lanes, " x i32> <i32 ",
                absl::StrJoin(picks, ", i32 "), ">"),
          a.dtype, lanes};
}

Operand FunctionText::lanes_of(const Operand& x, int first, int count) {
  if (count == 1) return lane(x, StrCat(first));
  std::vector<int> picks(count);
  for (int i = 0; i < count; ++i) picks[i] = (first + i) % x.lanes;
  return shuffle(x, x, picks);
}

Operand FunctionText::joined(const Operand& a, const Operand& b) {
  if (a.lanes == 1) return with_lane(with_lane({"poison", a.dtype, 2}, a, 0), b, 1);
  std::vector<int> picks(a.lanes + b.lanes);
  std::iota(picks.begin(), picks.end(), 0);
  return shuffle(a, b, picks);
}

Operand FunctionText::load(const std::string& pointer, DType dtype, int lanes) {
  const DType stored = stored_as(dtype);
  ++accesses_;
  return cast(
      {value("load ", type_text(stored, lanes), ", ptr ", pointer, ", align ", element_size(dtype)), stored, lanes},
      dtype);
}

// LLVM orders each pair of accesses that no fence parts. This kind of fence makes no instruction.
void FunctionText::end_instruction() {
  constexpr int kMostUnfenced = 64;
  if (accesses_ < kMostUnfenced) return;
  line("fence syncscope(\"singlethread\") seq_cst");
  accesses_ = 0;
}

void FunctionText::store(const std::string& pointer, const Operand& x) {
  ++accesses_;
  line("store ", cast(x, stored_as(x.dtype)).typed(), ", ptr ", pointer, ", align ", element_size(x.dtype));
}

Operand FunctionText::binary(const char* instruction, const Operand& a, const Operand& b) {
  return {value(instruction, " ", a.typed(), ", ", b.name), a.dtype, a.lanes};
}

Operand FunctionText::compare(const char* test, const Operand& a, const Operand& b) {
  return {value(is_floating_point(a.dtype) ? "fcmp " : "icmp ", test, " ", a.typed(), ", ", b.name), kBool, a.lanes};
}

Operand FunctionText::select(const Operand& condition, const Operand& a, const Operand& b) {
  return {value("select ", condition.typed(), ", ", a.typed(), ", ", b.typed()), a.dtype, a.lanes};
}

Operand FunctionText::unary(Unary::Function function, const Operand& x) {
  const char* name = Unary::kRows[function].name;
  const auto intrinsic = [&](const char* own) {
    return call(StrCat("llvm.", own, ".", x.suffix()), x.dtype, x.lanes, {&x, 1});
  };
  switch (function) {
    case Unary::kNeg:
      return is_floating_point(x.dtype) ? Operand{value("fneg ", x.typed()), x.dtype, x.lanes}
                                        : binary("sub", whole_like(0, x), x);
    case Unary::kAbs: return intrinsic("fabs");
    case Unary::kRound: return intrinsic("nearbyint");
    case Unary::kFloor:
    case Unary::kCeil:
    case Unary::kTrunc:
    case Unary::kSqrt: return intrinsic(name);
    case Unary::kConjugate: return x;
    case Unary::kNormalQuantile:
    case Unary::kQuantileOfLog:
    case Unary::kErfinv:
    case Unary::kLgamma:
    case Unary::kDigamma: return call_tile_kernel({Opcode::kUnary, x.dtype, function}, name, {&x, 1});
    default: return call_c_library(name, {&x, 1});
  }
}

Operand FunctionText::binary(Binary::Function function, const Operand& a, const Operand& b) {
  const auto by_dtype = [&](const char* floating, const char* with_sign, const char* without) {
    return is_floating_point(a.dtype) ? floating : is_signed(a.dtype) ? with_sign : without;
  };
  const char* name = Binary::kRows[function].name;
  switch (function) {
    case Binary::kAdd: return binary(a.dtype == kBool ? "or" : by_dtype("fadd", "add", "add"), a, b);
    case Binary::kSub: return binary(by_dtype("fsub", "sub", "sub"), a, b);
    case Binary::kMul: return binary(a.dtype == kBool ? "and" : by_dtype("fmul", "mul", "mul"), a, b);
    case Binary::kDiv:
    case Binary::kTruncDivide: return binary(by_dtype("fdiv", "sdiv", "udiv"), a, b);
    case Binary::kFmod: return binary(by_dtype("frem", "srem", "urem"), a, b);
    case Binary::kEq: return compare(by_dtype("oeq", "eq", "eq"), a, b);
    case Binary::kNe: return compare(by_dtype("une", "ne", "ne"), a, b);
    case Binary::kLt: return compare(by_dtype("olt", "slt", "ult"), a, b);
    case Binary::kLe: return compare(by_dtype("ole", "sle", "ule"), a, b);
    case Binary::kFoldKey: return fold_key(a, b);
    case Binary::kCopysign: return call(StrCat("llvm.copysign.", a.suffix()), a.dtype, a.lanes, std::array{a, b});
    case Binary::kAtan2:
    case Binary::kHypot: return call_c_library(name, std::array{a, b});
    case Binary::kPower:
      if (is_floating_point(a.dtype)) return call_c_library("pow", std::array{a, b});
      name = "pow of integers";
      [[fallthrough]];
    default: return call_tile_kernel({Opcode::kBinary, a.dtype, function}, name, std::array{a, b});
  }
}

Operand FunctionText::convert(const char* instruction, const Operand& x, DType dtype) {
  return {value(instruction, " ", x.typed(), " to ", type_text(dtype, x.lanes)), dtype, x.lanes};
}

Operand FunctionText::cast(const Operand& x, DType dtype) {
  if (dtype == x.dtype) return x;
  if (is_half(x.dtype)) return cast(widen_half(x), dtype);
  if (is_half(dtype)) return round_to_half(cast(x, kFloat32), dtype);
  if (dtype == kBool) return binary(Binary::kNe, x, whole_like(0, x));
  const bool widens = bits_of(dtype) > bits_of(x.dtype);
  if (!is_floating_point(x.dtype)) {
    if (is_floating_point(dtype)) return convert(is_signed(x.dtype) ? "sitofp" : "uitofp", x, dtype);
    return convert(!widens ? "trunc" : is_signed(x.dtype) ? "sext" : "zext", x, dtype);
  }
  if (is_floating_point(dtype)) return convert(widens ? "fpext" : "fptrunc", x, dtype);
  // As in scalar::convert.
  const uint64_t limit = x.dtype == kFloat32 ? std::bit_cast<uint32_t>(0x1p63F) : std::bit_cast<uint64_t>(0x1p63);
  const Operand fits = compare("olt", unary(Unary::kAbs, x), constant_operand(limit, x.dtype, x.lanes));
  const Operand whole = convert("fptosi", x, kInt64);
  return cast(select(fits, whole, whole_like(INT64_MIN, whole)), dtype);
}

// As in scalar::fold_key.
Operand FunctionText::fold_key(const Operand& key, const Operand& data) {
  const auto halves = [&](const Operand& x) {
    return std::array{cast(x, kInt32), cast(binary("lshr", x, whole_like(32, x)), kInt32)};
  };
  const auto [key_low, key_high] = halves(key);
  const std::array schedule = {key_low, key_high,
                               binary("xor", binary("xor", key_low, key_high), whole_like(kThreefryParity, key_low))};
  auto [low, high] = halves(binary("xor", data, whole_like(-1, data)));
  for (int round = 0; round <= kThreefryRounds; ++round) {
    if (round % 4 == 0) {
      const int injection = round / 4;
      low = binary("add", low, schedule[injection % 3]);
      high = binary("add", binary("add", high, schedule[(injection + 1) % 3]), whole_like(injection, high));
    }
    if (round == kThreefryRounds) break;
    low = binary("add", low, high);
    const std::array rotation = {high, high, whole_like(kThreefryRotations[round % 8], high)};
    high = binary("xor", call("llvm.fshl." + high.suffix(), kInt32, high.lanes, rotation), low);
  }
  return binary("or", binary("shl", convert("zext", high, kInt64), whole_like(32, key)), convert("zext", low, kInt64));
}

Operand FunctionText::call_c_library(const std::string& function, std::span<const Operand> x) {
  const auto [unused, dtype, lanes] = x[0];
  const std::string name = function + (dtype == kFloat32 ? "f" : "");
  if (lanes == 1) return call(name, dtype, 1, x);
  const int width = kHasVectorLibrary ? module_.vector_bytes / static_cast<int>(element_size(dtype)) : 1;
  if (lanes == width) {
    // The names of x86-64's vector function ABI.
    const char* instruction_set = module_.vector_bytes == 64 ? "e" : module_.vector_bytes == 32 ? "d" : "b";
    return call(StrCat("_ZGV", instruction_set, "N", lanes, std::string(x.size(), 'v'), "_", name), dtype, lanes, x);
  }
  const auto on_lanes = [&](int first, int count) {
    std::vector<Operand> some;
    for (const Operand& operand : x) some.push_back(lanes_of(operand, first, count));
    return call_c_library(function, some);
  };
  if (lanes < width) return lanes_of(on_lanes(0, width), 0, lanes);
  const Operand low = on_lanes(0, lanes / 2);
  return joined(low, on_lanes(lanes / 2, lanes / 2));
}

Operand FunctionText::call_tile_kernel(Opcode opcode, const char* name, std::span<const Operand> x) {
  if (module_.stands_alone)
    fail(Cause::kFailedPrecondition, name, " needs lamina's own kernel, so it cannot stand alone.");
  const std::string list = at_start(StrCat("alloca ptr, i64 ", x.size()));
  for (size_t i = 0; i < x.size(); ++i) {
    const std::string place = at_start("alloca " + x[i].type());
    store(place, x[i]);
    line("store ptr ", place, ", ptr ", value("getelementptr ptr, ptr ", list, ", i64 ", i));
  }
  const std::string out = at_start("alloca " + x[0].type());
  line("call void inttoptr (i64 ", reinterpret_cast<uintptr_t>(kernel_for(opcode)), " to ptr)(ptr ", out, ", ptr ",
       list, ", i64 ", x[0].lanes, ")");
  return load(out, x[0].dtype, x[0].lanes);
}

}  // namespace lamina::internal::backend
