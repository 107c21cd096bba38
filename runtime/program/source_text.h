// The source positions and expressions that clang records when a program is built with -g.
#pragma once

#include <string>

#include "runtime/program/abi.h"

namespace baton {

// One field of a location's record, ";file;function;line;column;;". Empty if it is absent or
// unknown. The file and the function may hold semicolons themselves.
std::string_view source_field(const char* record, std::size_t index);

// "file.c:12", or empty if it was not recorded.
std::string source_line(const abi::SourceLocation* location);

// "a[0:n]", or empty if it was not recorded or its library has been closed.
std::string mapped_expression(const char* name);

// "a[0:n] (4096 bytes at 0x1000 to 0x2000)".
std::string describe_range(const char* name, std::uintptr_t begin, std::size_t size);

}  // namespace baton
