// Numbers and names as a report shows them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace baton::tools {

// "3,072".
std::string format_count(std::uint64_t count);

// "1 thread", "3,072 events".
std::string count_of(std::uint64_t count, std::string_view one, std::string_view many);

// "850 ns", "12.3 ms".
std::string format_time(std::uint64_t nanoseconds);

// "12.3 GB/s", "850 MB/s".
std::string format_bandwidth(double bytes_per_second);

// "42%". Only nothing is "0%", and only everything is "100%".
std::string format_share(std::uint64_t part, std::uint64_t whole);

// Spells out the characters that would move a terminal's cursor or turn text around.
std::string printable(std::string_view text);

}  // namespace baton::tools
