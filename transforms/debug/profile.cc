#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/memory.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/dispatch/kernel_watcher.h>
#include <lamina/tensor/io/atomic_file.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/debug/profile.h>

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>
#include <sstream>
#include <string>
#include <utility>

namespace lamina {
namespace internal {
namespace {

std::string current_operation() {
  if (differentiated_operation != nullptr) return absl::StrCat("derivative of ", differentiated_operation);
  return Call::current() != nullptr ? Call::current() : "lamina";
}

class Profiler final : public KernelWatcher {
 public:
  Profiler() { reset_peak_memory(); }
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  // The process's own peak goes on as if it had never been reset.
  ~Profiler() { raise_peak_memory(std::max(before_.peak_bytes, peak_)); }

  TensorList watch(Primitive primitive, absl::FunctionRef<TensorList()> kernel) override {
    // The kernels inside these are watched instead.
    if (primitive.has_body()) return kernel();
    const ScopedValue<KernelWatcher*> unwatched(current, nullptr);
    take_peak();
    const double start = now();
    TensorList results = kernel();
    const double end = now();
    const size_t peak = take_peak();

    const std::string operation = current_operation();
    const std::string described = given_name(primitive) != nullptr ? given_name(primitive) : describe(primitive);
    const std::string name = given_name(primitive) != nullptr ? described : described.substr(0, described.find('{'));
    Profile::Row& row = rows_.try_emplace({operation, name}, Profile::Row{operation, name}).first->second;
    ++row.calls;
    row.seconds += end - start;
    row.peak_bytes = std::max(row.peak_bytes, peak);
    add_events(row, described, results, start, end, peak);
    // The time that this took is left out.
    overhead_ += now() - end;
    return results;
  }

  Profile finish() {
    Profile profile{.rows = {}, .seconds = now(), .trace = absl::StrCat("[", events_, "]\n")};
    take_peak();
    profile.peak_bytes = added(peak_);
    for (auto& [key, row] : rows_) profile.rows.push_back(std::move(row));
    std::ranges::sort(profile.rows, std::greater(), &Profile::Row::seconds);
    return profile;
  }

 private:
  double now() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() - overhead_;
  }
  size_t added(size_t bytes) const { return bytes - std::min(bytes, before_.current_bytes); }

  /// The peak since this was last called.
  size_t take_peak() {
    const size_t peak = memory_stats().peak_bytes;
    peak_ = std::max(peak_, peak);
    reset_peak_memory();
    return added(peak);
  }

  void add_events(const Profile::Row& row, const std::string& kernel, const TensorList& results, double start,
                  double end, size_t peak) {
    constexpr int64_t kMostKernels = 100'000;
    constexpr double kMicroseconds = 1e6;
    if (++kernels_ > kMostKernels) return;
    const nlohmann::json details = {{"kernel", kernel},
                                    {"shape", results.empty() ? "" : to_string(results[0].shape())}};
    const nlohmann::json span = {{"name", row.operation},
                                 {"ph", "X"},
                                 {"pid", 1},
                                 {"tid", 1},
                                 {"ts", start * kMicroseconds},
                                 {"dur", (end - start) * kMicroseconds},
                                 {"args", details}};
    const nlohmann::json counter = {
        {"name", "tensors"}, {"ph", "C"}, {"pid", 1}, {"ts", start * kMicroseconds}, {"args", {{"bytes", peak}}}};
    for (const nlohmann::json* event : {&span, &counter})
      absl::StrAppend(&events_, events_.empty() ? "" : ",\n",
                      event->dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }

  MemoryStats before_ = memory_stats();
  size_t peak_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double overhead_ = 0;
  std::map<std::pair<std::string, std::string>, Profile::Row> rows_;
  int64_t kernels_ = 0;
  std::string events_;
};

}  // namespace

Profile profile_call(absl::FunctionRef<void()> call) {
  if (Interpreter::capturing() != nullptr) {
    const Call scope("profile");
    fail(Cause::kFailedPrecondition, "cannot be used inside ", Interpreter::capturing()->name(),
         ". Profile the outermost function.");
  }
  Profiler profiler;
  const ScopedValue<KernelWatcher*> watching(KernelWatcher::current, &profiler);
  call();
  return profiler.finish();
}

}  // namespace internal

void Profile::save_trace(const std::string& path) const {
  internal::io::file_call("save_trace", path, [&] {
    internal::io::AtomicFile file(path);
    file.write(trace);
    file.commit();
  });
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  std::ostringstream table;
  table << std::fixed << std::setprecision(3) << "         ms  share    calls    peak MB  operation: kernel\n";
  const auto add_row = [&](double seconds, const std::string& calls, size_t bytes, const std::string& name) {
    table << std::setw(11) << seconds * 1e3 << std::setw(6)
          << std::lround(profile.seconds > 0 ? 100 * seconds / profile.seconds : 0) << '%' << std::setw(9) << calls
          << std::setw(11) << static_cast<double>(bytes) / 1e6 << "  " << absl::Utf8SafeCEscape(name) << '\n';
  };
  for (const Profile::Row& row : profile.rows)
    add_row(row.seconds, std::to_string(row.calls), row.peak_bytes, row.operation + ": " + row.kernel);
  add_row(profile.seconds, "", profile.peak_bytes, "the whole call");
  return out << table.str();
}

}  // namespace lamina
