// Messages for the user, on standard error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace baton {

// Prints "baton: TEXT" as one write, so that threads and ranks do not interleave.
void report(std::string_view text);

// Prints the error and ends the process with status 1. Exit handlers do not run: they might offload
// again, or save results that are not whole.
[[noreturn]] void report_fatal(std::string_view text);

// The function runs before report_fatal ends the process, to save what must not be lost.
void set_last_act(void (*act)());

// For other ways to end the process without exit handlers.
void run_last_act();

// "512 B", "1.5 MiB".
std::string format_bytes(std::uint64_t bytes);

}  // namespace baton
