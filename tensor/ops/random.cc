#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/scan.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/sorting.h>
#include <pthread.h>
#include <random>

#include <lamina/tensor/core/process_mutex.h>
#include <lamina/tensor/ops/complex.h>
#include <mutex>
#include <numbers>

namespace lamina {

using namespace internal;

namespace {

struct Stream {
  uint64_t seed = 0;
  int64_t draws = 0;
  /// Whether the user asked for these very numbers. If not, a forked child must not repeat them.
  bool is_seeded = false;
};

constinit std::optional<Stream> process_stream;

/// The generator's state, which then moves on by `draws`.
Stream advance_stream(int64_t draws) {
  const std::lock_guard lock(mutex_of(SharedState::kGenerator));
  if (!process_stream) {
    std::random_device entropy;
    process_stream = Stream{.seed = std::uniform_int_distribution<uint64_t>()(entropy)};
  }
  const Stream before = *process_stream;
  process_stream->draws += draws;
  return before;
}

void restart_stream(const Stream& stream) {
  const std::lock_guard lock(mutex_of(SharedState::kGenerator));
  process_stream = stream;
}

[[gnu::constructor]] void reseed_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    if (process_stream && !process_stream->is_seeded) process_stream.reset();
  });
}

Tensor checked_key(const Tensor& key) {
  if (key.dtype() != kInt64 || key.dim() != 0) {
    fail("a key is a 0-d int64 tensor from random_key or split_key, but got ", key.dtype(), " of shape ", key.shape(),
         ".");
  }
  return key;
}

Tensor draw(const char* name, const Tensor& key, const Random& random) {
  const Call call(name);
  if (is_complex(random.dtype)) {
    const Tensor pairs = draw(name, key, {random.distribution, joined(random.shape, {2}), real_dtype(random.dtype)});
    return from_pairs(random.distribution == Random::kNormal ? pairs / std::numbers::sqrt2 : pairs);
  }
  if (random.distribution != Random::kBits && !is_floating_point(random.dtype)) {
    fail("the dtype must be floating, but is ", random.dtype, ".");
  }
  check_shape(random.shape);
  if (!is_half(random.dtype)) return apply_primitive(random, checked_key(key));
  const Tensor wide = draw(name, key, {random.distribution, random.shape, kFloat32});
  if (random.distribution == Random::kNormal) return wide.to(random.dtype);
  // Rounding to the nearest could give 1.
  const double step = epsilon_of(random.dtype) / 2;
  return (floor(wide / step) * step).to(random.dtype);
}

void refuse_while_staging() {
  if (is_staging() && Stager::current()->device() != kMeta)
    fail(Cause::kFailedPrecondition, "inside jit it would act once, not at each call. Call it outside, or use a key.");
}

}  // namespace

Tensor internal::next_key(const char* name) {
  const Call call(name);
  return next_random_key(Interpreter::innermost());
}

Tensor internal::next_random_key(Interpreter* level) {
  if (level != nullptr) return level->next_random_key();
  const Stream stream = advance_stream(1);
  // Counting down keeps these apart from the keys that split_key derives from the same seed.
  return fold_key(random_key(stream.seed), INT64_MAX - stream.draws);
}

void manual_seed(uint64_t seed) {
  const Call call("manual_seed");
  refuse_while_staging();
  restart_stream({.seed = seed, .is_seeded = true});
}

Tensor get_rng_state() {
  const Stream stream = advance_stream(0);
  return tensor({static_cast<int64_t>(stream.seed), stream.draws, static_cast<int64_t>(stream.is_seeded)});
}

void set_rng_state(const Tensor& state) {
  const Call call("set_rng_state");
  refuse_while_staging();
  if (state.dtype() != kInt64 || state.shape() != Shape{3}) {
    fail("needs a state from get_rng_state, but got ", state.dtype(), " of shape ", state.shape(), ".");
  }
  constexpr int64_t kMostDraws = INT64_MAX / 2;
  const std::vector<int64_t> parts = state.to_vector<int64_t>();
  if (parts[1] < 0 || parts[1] > kMostDraws) fail("the state counts ", parts[1], " draws, which none can have made.");
  restart_stream({static_cast<uint64_t>(parts[0]), parts[1], parts[2] != 0});
}

Tensor random_key(uint64_t seed) { return full({}, static_cast<int64_t>(seed), kInt64); }

Tensor split_key(const Tensor& key, int64_t count) {
  const Call call("split_key");
  check_shape({count});
  return fold_key(checked_key(key), arange(count, kInt64));
}

Tensor rand(const Shape& shape, DType dtype) { return rand(next_key("rand"), shape, dtype); }

Tensor rand(const Tensor& key, const Shape& shape, DType dtype) {
  return draw("rand", key, {Random::kUniform, shape, dtype});
}

Tensor randn(const Shape& shape, DType dtype) { return randn(next_key("randn"), shape, dtype); }

Tensor randn(const Tensor& key, const Shape& shape, DType dtype) {
  return draw("randn", key, {Random::kNormal, shape, dtype});
}

Tensor rand_like(const Tensor& x) { return rand_like(next_key("rand_like"), x); }
Tensor rand_like(const Tensor& key, const Tensor& x) {
  const Call call("rand_like");
  return rand(key, x.shape(), x.dtype());
}

Tensor randn_like(const Tensor& x) { return randn_like(next_key("randn_like"), x); }
Tensor randn_like(const Tensor& key, const Tensor& x) {
  const Call call("randn_like");
  return randn(key, x.shape(), x.dtype());
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype) {
  return randint(next_key("randint"), low, high, shape, dtype);
}

Tensor randint(const Tensor& key, int64_t low, int64_t high, const Shape& shape, DType dtype) {
  const Call call("randint");
  int64_t count = 0;
  if (low >= high || __builtin_sub_overflow(high, low, &count)) {
    fail("the range from ", low, " to ", high, " must hold 1 to 2^63 - 1 integers.");
  }
  if (is_half(dtype) && std::max(-static_cast<double>(low), static_cast<double>(high - 1)) > 2 / epsilon_of(dtype))
    fail(dtype, " holds every integer only up to ", 2 / epsilon_of(dtype), ".");
  for (const int64_t end : {low, high - 1}) {
    if (full({}, end, dtype).item<int64_t>() != end) fail(end, " does not fit ", dtype, ".");
  }
  return (remainder(draw("randint", key, {Random::kBits, shape, kInt64}), count) + low).to(dtype);
}

Tensor bernoulli(const Tensor& p) { return bernoulli(next_key("bernoulli"), p); }

Tensor bernoulli(const Tensor& key, const Tensor& p) {
  const Call call("bernoulli");
  check_floating(p, "p");
  check(logical_and(p >= 0, p <= 1), "probabilities must be from 0 to 1.");
  // float32 has too few steps for a small p.
  return (rand(key, p.shape(), kFloat64) < p.to(kFloat64)).to(p.dtype());
}

Tensor multinomial(const Tensor& weights, int64_t count, bool replacement) {
  return multinomial(next_key("multinomial"), weights, count, replacement);
}

Tensor multinomial(const Tensor& key, const Tensor& weights, int64_t count, bool replacement) {
  const Call call("multinomial");
  const int last = existing_dim(weights, -1);
  if (count < 1) fail("needs a count of at least 1, but got ", count, ".");
  const Tensor given = detach(weights).to(kFloat64);
  check(logical_and(given >= 0, isfinite(given)), "weights must be finite, and not negative.");
  check(count_nonzero(given, last) >= (replacement ? 1 : count),
        "too few weights are above 0 for the draws asked for.");
  const Tensor scaled = given / amax(given, last, /*keepdim=*/true);
  if (replacement) {
    const Tensor running = cumsum(scaled, last);
    const Tensor points = rand(key, with_size(weights.shape(), last, count), kFloat64) * narrow(running, last, -1, 1);
    return searchsorted(running, points, /*right=*/true);
  }
  // The first to finish in a race with exponential times are a sample without replacement.
  const Tensor times = log(-log1p(-rand(key, weights.shape(), kFloat64))) - log(given);
  return topk(times, count, last, /*largest=*/false).indices;
}

Tensor randperm(int64_t count) { return randperm(next_key("randperm"), count); }

// Threefry is a bijection of the counter, so there are no ties to bias the order.
Tensor randperm(const Tensor& key, int64_t count) {
  const Call call("randperm");
  return argsort(draw("randperm", key, {Random::kBits, {count}, kInt64}));
}

}  // namespace lamina
