// Reads a JSON text of any length in pieces, since simdjson parses only what is in memory at once.
// The caller walks the outer brackets and commas, and takes the values between them whole.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <vector>

#include "tools/report/trace.h"

namespace baton::tools {

// After the first fault every call returns false or nothing. A value lasts until the next is taken.
class JsonStream {
 public:
  enum class Fault : std::uint8_t { none, empty, ended_early, not_json, unreadable };

  explicit JsonStream(const ByteSource& source);

  // Passes over the character if it comes next.
  bool accept(char wanted);
  // The same, but anything else is a fault.
  bool expect(char wanted);
  void expect_end();

  std::optional<simdjson::dom::element> take_value();
  // Inside an array: many elements at once, and the comma behind them. Returns nothing if no such
  // run is at hand, which is no fault: take_value() can go on.
  std::optional<simdjson::dom::array> take_run_of_elements();

  Fault fault() const { return fault_; }
  // For not_json, a clause; for unreadable, what follows the file's name.
  const std::string& explanation() const { return explanation_; }

 private:
  std::string_view unread() const { return {&buffer_[next_], end_ - next_}; }
  bool read_more();
  std::size_t read_from_source(std::span<char> room);
  void expect_only_zeros(std::string_view rest, std::uint64_t first_zero);
  bool skip_space();
  std::optional<std::size_t> measure_value();
  void set_fault(Fault fault, std::string explanation = "");
  void reject(std::string_view problem = "is not valid");

  const ByteSource& source_;
  bool source_has_ended_ = false;
  std::vector<char> buffer_;  // Its first byte is spare, and simdjson's padding follows the text.
  std::size_t next_ = 1;
  std::size_t end_ = 1;
  std::uint64_t dropped_bytes_ = 0;
  std::uint64_t dropped_lines_ = 0;
  bool may_have_run_ = true;  // Each filling of the buffer is searched for a run once.
  simdjson::dom::parser parser_;
  Fault fault_ = Fault::none;
  std::string explanation_;
};

}  // namespace baton::tools
