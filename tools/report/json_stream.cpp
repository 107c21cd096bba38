#include "tools/report/json_stream.h"

#include <cstring>

#include "common/base/report.h"
#include "common/base/thresholds.h"

namespace baton::tools {
namespace {

constexpr std::size_t piece_bytes = 128 * KiB;     // With what simdjson makes of it, fits in cache.
constexpr std::size_t max_value_bytes = 16 * MiB;  // Baton writes none of over half a MiB.
constexpr std::size_t max_depth = 64;
constexpr std::string_view json_space = " \t\r\n";

std::uint64_t count_lines(std::string_view text) {
  std::uint64_t lines = 0;
  for (std::size_t at = text.find('\n'); at != text.npos; at = text.find('\n', at + 1)) ++lines;
  return lines;
}

}  // namespace

JsonStream::JsonStream(const ByteSource& source)
    : source_(source), buffer_(1 + simdjson::SIMDJSON_PADDING) {
  if (parser_.allocate(piece_bytes, max_depth) != simdjson::SUCCESS)
    set_fault(Fault::unreadable, "cannot be read: out of memory");
  read_more();
  if (unread().starts_with("\xef\xbb\xbf")) next_ += 3;
  if (!skip_space()) set_fault(Fault::empty);
}

void JsonStream::set_fault(Fault fault, std::string explanation) {
  if (fault_ != Fault::none) return;
  fault_ = fault;
  explanation_ = std::move(explanation);
}

void JsonStream::reject(std::string_view problem) {
  set_fault(Fault::not_json, fmt::format("its JSON {} at line {} (byte {})", problem,
                                         dropped_lines_ + count_lines({&buffer_[1], next_ - 1}) + 1,
                                         dropped_bytes_ + next_));
}

// Fills the room unless the source ends.
std::size_t JsonStream::read_from_source(std::span<char> room) {
  std::size_t filled = 0;
  while (filled < room.size() && !source_has_ended_) {
    const Result<std::size_t> count = source_(room.subspan(filled));
    if (!count) set_fault(Fault::unreadable, count.error().message);
    filled += count.value_or(0);
    source_has_ended_ = count.value_or(0) == 0;
  }
  return filled;
}

// A machine that goes down in mid-write may leave zeros for the end of a file.
void JsonStream::expect_only_zeros(std::string_view rest, std::uint64_t first_zero) {
  std::vector<char> piece(piece_bytes);
  for (; !rest.empty(); rest = {piece.data(), read_from_source(piece)})
    if (first_zero == 1 || rest.find_first_not_of('\0') != rest.npos)
      return set_fault(
          Fault::unreadable,
          fmt::format("is damaged or is not a Baton trace: byte {} is zero", first_zero));
}

// Keeps what is unread. Returns whether any was added.
bool JsonStream::read_more() {
  if (source_has_ended_ || fault_ != Fault::none) return false;
  dropped_lines_ += count_lines({&buffer_[1], next_ - 1});
  dropped_bytes_ += next_ - 1;
  const std::size_t kept = end_ - next_;
  std::memmove(&buffer_[1], &buffer_[next_], kept);
  buffer_.resize(std::max(buffer_.size(), 1 + kept + piece_bytes + simdjson::SIMDJSON_PADDING));
  char* const room = &buffer_[1 + kept];
  std::string_view added(room, read_from_source({room, piece_bytes}));

  if (dropped_bytes_ + kept == 0) {
    if (added.starts_with("\x1f\x8b"))
      set_fault(Fault::unreadable, "is compressed: unpack it with gunzip first");
    if (added.starts_with("\xff\xfe") || added.starts_with("\xfe\xff"))
      set_fault(Fault::unreadable, "has been saved as UTF-16: a trace is UTF-8");
  }
  if (const std::size_t zero = added.find('\0'); zero != added.npos) {
    expect_only_zeros(added.substr(zero), dropped_bytes_ + kept + zero + 1);
    added = added.substr(0, zero);
  }
  next_ = 1;
  end_ = 1 + kept + added.size();
  may_have_run_ = true;
  return !added.empty() && fault_ == Fault::none;
}

// Returns whether a character follows.
bool JsonStream::skip_space() {
  do {
    next_ += std::min(unread().find_first_not_of(json_space), end_ - next_);
  } while (next_ == end_ && read_more());
  return next_ < end_ && fault_ == Fault::none;
}

bool JsonStream::accept(char wanted) {
  if (!skip_space() || buffer_[next_] != wanted) return false;
  ++next_;
  return true;
}

bool JsonStream::expect(char wanted) {
  if (accept(wanted)) return true;
  if (next_ == end_) set_fault(Fault::ended_early);
  reject();
  return false;
}

void JsonStream::expect_end() {
  if (skip_space()) reject();
}

// Finds the end of the next value by its brackets and quotes. Whether it is valid is for simdjson.
std::optional<std::size_t> JsonStream::measure_value() {
  std::size_t depth = 0;
  bool is_in_string = false;
  bool is_escaped = false;
  for (std::size_t length = 0; next_ + length < end_ || read_more(); ++length) {
    if (length == max_value_bytes) {
      reject(fmt::format("has a value of more than {}", format_bytes(max_value_bytes)));
      return std::nullopt;
    }
    const char character = buffer_[next_ + length];
    if (is_in_string) {
      is_in_string = is_escaped || character != '"';
      is_escaped = !is_escaped && character == '\\';
      if (!is_in_string && depth == 0) return length + 1;
      if (character == '\n') return length;  // No string holds one.
    } else if (character == '"') {
      is_in_string = true;
    } else if (character == '{' || character == '[') {
      if (++depth > max_depth) {
        reject(fmt::format("nests more than {} levels deep", max_depth));
        return std::nullopt;
      }
    } else if (character == '}' || character == ']') {
      if (depth == 0) return length;
      if (--depth == 0) return length + 1;
    } else if (character == ',' && depth == 0) {
      return length;
    }
  }
  set_fault(Fault::ended_early);
  return std::nullopt;
}

std::optional<simdjson::dom::element> JsonStream::take_value() {
  if (!skip_space()) set_fault(Fault::ended_early);
  const std::optional<std::size_t> length = fault_ == Fault::none ? measure_value() : std::nullopt;
  if (!length) return std::nullopt;
  simdjson::dom::element value;
  if (parser_.parse(&buffer_[next_], *length, false).get(value) != simdjson::SUCCESS) {
    reject();
    return std::nullopt;
  }
  next_ += *length;
  return value;
}

// Baton writes one event to a line, so the last line break is most likely between two elements. If
// it is not, the text up to there cannot be valid between brackets, so the guess is safe.
std::optional<simdjson::dom::array> JsonStream::take_run_of_elements() {
  if (!skip_space() || !std::exchange(may_have_run_, false)) return std::nullopt;
  const std::size_t length = unread().rfind(",\n{");
  if (length == std::string_view::npos || length == 0) return std::nullopt;
  char* const text = &buffer_[next_ - 1];
  const char before = std::exchange(text[0], '[');
  text[length + 1] = ']';
  simdjson::dom::array run;
  const bool is_valid = parser_.parse(text, length + 2, false).get(run) == simdjson::SUCCESS;
  text[0] = before;
  text[length + 1] = ',';
  if (!is_valid) return std::nullopt;
  next_ += length + 1;
  return run;
}

}  // namespace baton::tools
