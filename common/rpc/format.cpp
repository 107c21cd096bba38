#include "common/rpc/format.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <optional>

namespace baton::rpc {
namespace {

constexpr std::int64_t max_field_width = 1 << 16;

// Plain text, or one conversion with its arguments.
struct FormatPiece {
  std::string_view as_written;
  char letter = '\0';  // None for plain text.
  std::string flags;
  std::int64_t width = 0;
  std::int64_t precision = -1;
  int bits = 32;  // Of an integer.
  std::uint64_t value = 0;
};

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

bool is_integer(char letter) { return is_one_of(letter, "diouxXbB"); }
bool is_real(char letter) { return is_one_of(letter, "aAeEfFgG"); }

class FormatReader {
 public:
  FormatReader(std::string_view format, bool is_packed, std::string_view arguments = {})
      : rest_(format), is_packed_(is_packed), arguments_(arguments) {}

  std::size_t argument_bytes_read() const { return offset_; }

  std::optional<FormatPiece> next() {
    if (rest_.empty()) return std::nullopt;
    const std::string_view start = rest_;
    FormatPiece piece;
    if (skip("%"))
      read_conversion(piece);
    else
      rest_.remove_prefix(std::min(rest_.find('%'), rest_.size()));
    piece.as_written = start.substr(0, start.size() - rest_.size());
    return piece;
  }

 private:
  void read_conversion(FormatPiece& piece) {
    for (; !rest_.empty() && is_one_of(rest_.front(), "-+ #0'"); rest_.remove_prefix(1))
      if (!is_one_of(rest_.front(), piece.flags)) piece.flags += rest_.front();
    piece.width = read_number();
    if (skip(".")) piece.precision = read_number();
    piece.bits = read_length();
    if (rest_.empty()) return;
    const char letter = piece.letter = rest_.front();
    rest_.remove_prefix(1);

    if (letter == 'c' || (is_integer(letter) && piece.bits <= 32))
      piece.value = take_argument(4);
    else if (is_integer(letter) || is_real(letter) || is_one_of(letter, "spn"))
      piece.value = take_argument(8);
    else if (letter != '%')
      piece.letter = '\0';
    if (letter == 's' && piece.bits == 64) piece.letter = '\0';  // A wide string.
  }

  std::int64_t read_number() {
    if (skip("*")) return static_cast<std::int32_t>(take_argument(4));
    std::int64_t number = 0;
    for (; !rest_.empty() && is_one_of(rest_.front(), "0123456789"); rest_.remove_prefix(1))
      number = std::min<std::int64_t>(number * 10 + (rest_.front() - '0'), INT_MAX);
    return number;
  }

  int read_length() {
    if (skip("hh")) return 8;
    if (skip("h")) return 16;
    return skip("ll") || skip("l") || skip("j") || skip("z") || skip("t") || skip("L") ? 64 : 32;
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::uint64_t take_argument(std::size_t size) {
    if (!is_packed_) offset_ = (offset_ + size - 1) / size * size;
    std::uint64_t value = 0;
    if (offset_ + size <= arguments_.size())
      arguments_.copy(reinterpret_cast<char*>(&value), size, offset_);
    offset_ += size;
    return value;
  }

  std::string_view rest_;
  bool is_packed_;
  std::string_view arguments_;
  std::size_t offset_ = 0;
};

// The C library sees only a format that is put together here, to suit the value's type.
template <class Value>
void append_converted(std::string& output, const FormatPiece& piece, const char* length,
                      Value value) {
  const std::string format = '%' + piece.flags + "*.*" + length + piece.letter;
  const auto print = [&](char* to, std::size_t room) {
    return std::snprintf(to, room, format.c_str(), static_cast<int>(piece.width),
                         static_cast<int>(piece.precision), value);
  };
  const std::size_t start = output.size();
  const std::size_t size = std::max(print(nullptr, 0), 0);
  output.resize(start + size);
  print(&output[start], size + 1);
}

void append_piece(std::string& output, const FormatPiece& piece, const char* string) {
  const char letter = piece.letter;
  const int unused_bits = 64 - piece.bits;
  const std::uint64_t left_aligned = piece.value << unused_bits;
  if (letter == '\0' || std::abs(piece.width) > max_field_width ||
      (letter != 's' && piece.precision > max_field_width))
    output += piece.as_written;
  else if (letter == '%')
    output += '%';
  else if (letter == 'd' || letter == 'i')
    append_converted(output, piece, "l", static_cast<std::int64_t>(left_aligned) >> unused_bits);
  else if (is_integer(letter))
    append_converted(output, piece, "l", left_aligned >> unused_bits);
  else if (is_real(letter))
    append_converted(output, piece, "", std::bit_cast<double>(piece.value));
  else if (letter == 'c')
    append_converted(output, piece, "", static_cast<int>(piece.value));
  else if (letter == 'p')
    append_converted(output, piece, "", reinterpret_cast<void*>(piece.value));
  else if (letter == 's')
    append_converted(output, piece, "", string);
}

bool names_a_string(const FormatPiece& piece) { return piece.letter == 's' && piece.value != 0; }

}  // namespace

Format::Format(std::string_view text, bool is_packed)
    : text_(text.substr(0, text.find('\0'))), is_packed_(is_packed) {}

std::size_t Format::argument_bytes() const {
  FormatReader reader(text_, is_packed_);
  while (reader.next()) continue;
  return reader.argument_bytes_read();
}

std::vector<std::uint64_t> Format::string_addresses(std::string_view arguments) const {
  std::vector<std::uint64_t> addresses;
  for (FormatReader reader(text_, is_packed_, arguments); const auto piece = reader.next();)
    if (names_a_string(*piece)) addresses.push_back(piece->value);
  return addresses;
}

std::string Format::print(std::string_view arguments, std::span<const std::string> strings,
                          std::size_t limit) const {
  std::string output;
  auto next_string = strings.begin();
  for (FormatReader reader(text_, is_packed_, arguments); const auto piece = reader.next();) {
    const bool has_string = names_a_string(*piece) && next_string != strings.end();
    append_piece(output, *piece, has_string ? (next_string++)->c_str() : "(null)");
    if (output.size() > limit) break;
  }
  return output;
}

}  // namespace baton::rpc
