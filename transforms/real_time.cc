#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/native.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/float_mode.h>
#include <lamina/transforms/compiler/codegen/standalone.h>
#include <lamina/transforms/real_time.h>
#include <lamina/transforms/staged_program.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace lamina {
namespace internal {

/// All messages are made in advance.
class RealTimeCode {
 public:
  explicit RealTimeCode(const StagedProgram& staged) : input_count_(staged.program->graph().inputs.size()) {
    const backend::Processor processor = backend::processor_named("native");
    backend::Routine routine = codegen::standalone_routine(staged.without_draws(), processor);
    code_ = backend::load_native(routine, processor);
    failures_ = std::move(routine.failures);
    for (const auto& [name, type] : staged.tensors()) {
      const std::string subject = absl::StrCat("RealTimeFunction: array ", slots_.size(), ", for ", name);
      const int64_t size = numel_of(type.shape);
      slots_.push_back({static_cast<size_t>(size), type.dtype,
                        absl::StrCat(subject, ", must hold ", size, " of ", to_string(type.dtype), "."),
                        absl::StrCat(subject, ", must be writable, and overlap no other.")});
    }
    wrong_count_ = absl::StrCat("RealTimeFunction: expected ", input_count_, " arrays for the arguments, and then ",
                                slots_.size() - input_count_, " for the result.");
  }

  int64_t workspace_bytes() const { return code_->workspace_bytes(); }

  /// Gives the reason for a failure, or null.
  const char* run(std::span<const RawArray> arrays, void** addresses, std::byte* workspace) const noexcept {
    if (arrays.size() != slots_.size()) return wrong_count_.c_str();
    for (size_t i = 0; i < arrays.size(); ++i) {
      const RawArray& array = arrays[i];
      if (array.size != slots_[i].size || array.dtype != slots_[i].dtype) return slots_[i].wrong_type.c_str();
      const auto overlaps = [&](const RawArray& other) {
        return starts_before_end(array, other) && starts_before_end(other, array);
      };
      if (i >= input_count_ && (!array.is_writable || std::ranges::any_of(arrays.first(i), overlaps)))
        return slots_[i].wrong_place.c_str();
      addresses[i] = array.data;
    }
    const StandardFloatMode mode;
    const int status = code_->run(addresses, workspace);
    return status == 0 ? nullptr : failures_[status - 1].c_str();
  }

 private:
  struct Slot {
    size_t size;
    DType dtype;
    std::string wrong_type;
    std::string wrong_place;
  };

  static bool starts_before_end(const RawArray& a, const RawArray& b) {
    return reinterpret_cast<uintptr_t>(a.data) < reinterpret_cast<uintptr_t>(b.data) + b.size * element_size(b.dtype);
  }

  size_t input_count_;
  std::unique_ptr<const backend::NativeCode> code_;
  std::vector<Slot> slots_;
  std::vector<std::string> failures_;
  std::string wrong_count_;
};

}  // namespace internal

RealTimeFunction::RealTimeFunction(const internal::StagedProgram& staged) {
  const internal::Call call("RealTimeFunction");
  code_ = std::make_shared<const internal::RealTimeCode>(staged);
  workspace_.resize(internal::backend::ceil_div(code_->workspace_bytes(), sizeof(CacheLine)));
}

CallStatus RealTimeFunction::call(std::span<const internal::RawArray> arrays, void** addresses) noexcept {
  return CallStatus(code_->run(arrays, addresses, reinterpret_cast<std::byte*>(workspace_.data())));
}

}  // namespace lamina
