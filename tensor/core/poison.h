#pragma once

#include <absl/base/config.h>

#include <cstddef>

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

// Pooled memory would hide overruns and stale pointers from AddressSanitizer, so the pools say which bytes are in use.
namespace lamina::internal {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr bool kAddressSanitizer = true;
inline void poison(const void* bytes, size_t count) { __asan_poison_memory_region(bytes, count); }
inline void unpoison(const void* bytes, size_t count) { __asan_unpoison_memory_region(bytes, count); }
#else
constexpr bool kAddressSanitizer = false;
inline void poison(const void*, size_t) {}
inline void unpoison(const void*, size_t) {}
#endif

}  // namespace lamina::internal
