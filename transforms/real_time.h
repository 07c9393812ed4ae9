#pragma once

#include <lamina/transforms/jit.h>

#include <array>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

namespace lamina {

namespace internal {

/// The caller's elements for one tensor.
struct RawArray {
  template <class Elements>
  static RawArray of(Elements& elements) noexcept {
    if constexpr (AnyNumber<std::remove_const_t<Elements>>) {
      const std::span<Elements> one(&elements, 1);
      return of(one);
    } else if constexpr (std::ranges::contiguous_range<Elements>) {
      using Element = std::remove_reference_t<std::ranges::range_reference_t<Elements>>;
      using Plain = std::remove_const_t<Element>;
      static_assert(kIsOneOfTypes<Plain, bool, uint8_t, int32_t, int64_t, float, double> || ComplexNumber<Plain>,
                    "lamina: the elements must be bool, uint8_t, int32_t, int64_t, float, double or std::complex.");
      return {const_cast<Plain*>(std::ranges::data(elements)), std::ranges::size(elements), dtype_of<Plain>(),
              !std::is_const_v<Element>};
    } else {
      static_assert(
          kNever<Elements>,
          "lamina: a RealTimeFunction takes numbers, and arrays such as std::array, std::vector and std::span.");
      return {};
    }
  }

  template <class T, class... Types>
  static constexpr bool kIsOneOfTypes = (std::same_as<T, Types> || ...);

  void* data;
  size_t size;
  DType dtype;
  bool is_writable;
};

class RealTimeCode;

}  // namespace internal

/// The outcome of a call that cannot throw.
class [[nodiscard]] CallStatus {
 public:
  explicit CallStatus(const char* failure = nullptr) noexcept : failure_(failure) {}

  bool ok() const noexcept { return failure_ == nullptr; }
  /// Empty if the call went well. It lasts as long as the function.
  const char* message() const noexcept { return ok() ? "" : failure_; }

 private:
  const char* failure_;
};

/// A jitted function that works on the caller's memory. A call allocates nothing, takes no lock, uses no other thread
/// and throws nothing. It needs the object's workspace, so each thread must have a copy of its own.
class RealTimeFunction {
 public:
  /// Throws if something in `f` needs lamina's kernels.
  template <class Result, class... Args>
  explicit RealTimeFunction(const internal::Jitted<Result, Args...>& f) : RealTimeFunction(program_of(f)) {}

  // A move copies, so that one which has been moved from still works.
  RealTimeFunction(const RealTimeFunction&) = default;
  RealTimeFunction& operator=(const RealTimeFunction&) = default;
  ~RealTimeFunction() = default;

  /// Takes an array in row-major order for each tensor of the arguments, and then for each of the result.
  template <class... Arrays>
  CallStatus operator()(Arrays&&... arrays) noexcept {
    const std::array<internal::RawArray, sizeof...(Arrays)> all = {internal::RawArray::of(arrays)...};
    std::array<void*, sizeof...(Arrays)> addresses{};
    return call(all, addresses.data());
  }

 private:
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  explicit RealTimeFunction(const internal::StagedProgram& staged);

  CallStatus call(std::span<const internal::RawArray> arrays, void** addresses) noexcept;

  std::shared_ptr<const internal::RealTimeCode> code_;
  std::vector<CacheLine> workspace_;
};

}  // namespace lamina
