#include "runtime/program/source_text.h"

#include <fmt/core.h>

#include <array>

#include "runtime/program/loaded_object.h"

namespace baton {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

// The position of the quote that closes the one at the start, if there is one.
std::size_t closing_quote(std::string_view code) {
  for (std::size_t at = 1; at < code.size(); at += code[at] == '\\' ? 2 : 1)
    if (code[at] == code.front()) return at;
  return nowhere;
}

// Clang does not escape semicolons. But a name or an expression holds one only in quotes or
// brackets, as f<';'> and f<(lambda at a;b.cpp:3:4)> do, so any other is a separator.
std::size_t separator_after_code(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (next == ';' && depth <= 0) return at;
    if (next == '(' || next == '[') ++depth;
    if (next == ')' || next == ']') --depth;
    if (next != '"' && next != '\'') continue;
    if (const std::size_t length = closing_quote(text.substr(at)); length != nowhere) at += length;
  }
  return nowhere;
}

std::string_view unless_unknown(std::string_view field) { return field == "unknown" ? "" : field; }

// Removes the last field, with the separator before it.
std::string_view take_last_field(std::string_view& fields) {
  const std::size_t separator = fields.rfind(';');
  const std::string_view last = fields.substr(separator + 1);
  fields = fields.substr(0, separator == nowhere ? 0 : separator);
  return last;
}

}  // namespace

std::string_view source_field(const char* record, std::size_t index) {
  std::string_view rest = record ? record : "";
  if (!rest.starts_with(';') || !rest.substr(1).ends_with(";;")) return {};
  rest = rest.substr(1, rest.size() - 3);
  const std::string_view column = take_last_field(rest);
  const std::string_view line = take_last_field(rest);

  // A file's name may hold anything, so it ends where the rest could be a function's name.
  std::string_view function = rest.substr(rest.find(';') + 1);
  while (separator_after_code(function) != nowhere) function.remove_prefix(function.find(';') + 1);
  const std::string_view file = rest.substr(0, rest.size() - function.size() - 1);
  const std::array fields = {file, function, line, column};
  return index < fields.size() ? unless_unknown(fields[index]) : "";
}

std::string source_line(const abi::SourceLocation* location) {
  const std::string_view file = source_field(location ? location->text : nullptr, 0);
  return file.empty() ? "" : fmt::format("{}:{}", file, source_field(location->text, 2));
}

std::string mapped_expression(const char* name) {
  if (!name || !find_loaded_object(name) || name[0] != ';') return "";
  // Flang puts the file first, and as an absolute path, which no expression starts like.
  if (name[1] == '/') return std::string(source_field(name, 1));
  const std::string_view fields = name + 1;  // "expression;file;line;column;;"
  return std::string(unless_unknown(fields.substr(0, separator_after_code(fields))));
}

std::string describe_range(const char* name, std::uintptr_t begin, std::size_t size) {
  const std::string expression = mapped_expression(name);
  const std::string range = fmt::format("{} bytes at {:#x} to {:#x}", size, begin, begin + size);
  return expression.empty() ? range : fmt::format("{} ({})", expression, range);
}

}  // namespace baton
