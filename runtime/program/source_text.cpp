#include "runtime/program/source_text.h"

#include <fmt/core.h>

#include "runtime/program/loaded_object.h"

namespace baton {

std::string_view source_field(const char* record, std::size_t index) {
  std::string_view rest = record ? record : "";
  for (std::size_t i = 0; i <= index; ++i) {
    const auto separator = rest.find(';');
    if (separator == std::string_view::npos) return {};
    rest.remove_prefix(separator + 1);
  }
  const std::string_view text = rest.substr(0, rest.find(';'));
  return text == "unknown" ? std::string_view() : text;
}

std::string source_line(const abi::SourceLocation* location) {
  const std::string_view file = source_field(location ? location->text : nullptr, 0);
  return file.empty() ? "" : fmt::format("{}:{}", file, source_field(location->text, 2));
}

std::string mapped_expression(const char* name) {
  return name && find_loaded_object(name) ? std::string(source_field(name, 0)) : "";
}

std::string describe_range(const char* name, std::uintptr_t begin, std::size_t size) {
  const std::string expression = mapped_expression(name);
  const std::string range = fmt::format("{} bytes at {:#x} to {:#x}", size, begin, begin + size);
  return expression.empty() ? range : fmt::format("{} ({})", expression, range);
}

}  // namespace baton
