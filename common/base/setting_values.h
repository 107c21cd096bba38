// The forms that settings take. All ignore letter case and surrounding spaces. An error lists the
// valid forms; the caller adds the setting's name and value.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "baton/result.h"

namespace baton {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);

Result<bool> parse_switch(std::string_view text);

// Decimal, or hexadecimal after 0x.
Result<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most);

// "4096", "64k", "64M", "1.5 GiB", "64 MB". Every unit is a power of 1024.
Result<std::uint64_t> parse_size(std::string_view text, std::uint64_t least, std::uint64_t most);

// "30", "30s", "5 min", "2h", in seconds.
Result<std::uint64_t> parse_seconds(std::string_view text);

// The position of the word among the lower-case choices.
Result<std::size_t> parse_choice(std::string_view text,
                                 std::initializer_list<std::string_view> choices);

}  // namespace baton
