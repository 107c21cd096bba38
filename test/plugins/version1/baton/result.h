// How fallible calls report failure. No exception crosses the plugin interface.
#pragma once

#include <fmt/core.h>
#include <tl/expected.hpp>

#include <string>
#include <utility>

namespace baton {

enum class ErrorKind {
  other,
  out_of_resources,  // Memory, signals or queues ran out and nothing was started: a retry is safe.
  driver_gone,       // The driver has shut down, as it may while the process exits.
};

// The message names the operation and the vendor's status. Callers add device and source line.
struct Error {
  std::string message;
  ErrorKind kind = ErrorKind::other;
};

template <class T = void>
struct [[nodiscard]] Result : tl::expected<T, Error> {
  using tl::expected<T, Error>::expected;
};

using Failure = tl::unexpected<Error>;

[[gnu::cold, gnu::noinline]] inline Failure format_failure(ErrorKind kind, fmt::string_view text,
                                                           fmt::format_args values) {
  return Failure(Error{fmt::vformat(text, values), kind});
}

template <class... Values>
Failure fail(ErrorKind kind, fmt::format_string<Values...> text, Values&&... values) {
  return format_failure(kind, text, fmt::make_format_args(values...));
}

template <class... Values>
Failure fail(fmt::format_string<Values...> text, Values&&... values) {
  return format_failure(ErrorKind::other, text, fmt::make_format_args(values...));
}

namespace detail {
inline void take_value(Result<>&&) {}
template <class T>
T take_value(Result<T>&& result) {
  return *std::move(result);
}
}  // namespace detail

}  // namespace baton

// Yields the value of a Result, or returns its error from the enclosing function.
#define BATON_TRY(...)                                         \
  __extension__({                                              \
    auto baton_tried = (__VA_ARGS__);                          \
    if (!baton_tried) [[unlikely]]                             \
      return ::baton::Failure(std::move(baton_tried.error())); \
    ::baton::detail::take_value(std::move(baton_tried));       \
  })
