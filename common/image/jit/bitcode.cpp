// The format is that of LLVM's "Bitcode File Format" document: nested blocks of records, in a
// stream of bits.
#include "common/image/jit/bitcode.h"

#include <algorithm>
#include <charconv>

namespace baton::jit {
namespace {

constexpr std::uint64_t stream_magic = 0xdec04342;
constexpr unsigned outermost_id_width = 2;

enum EntryId : std::uint8_t {
  end_block,
  enter_block,
  define_abbreviation,
  unabbreviated_record,
  first_abbreviation
};

constexpr std::uint64_t module_block = 8;
constexpr std::uint64_t attribute_group_block = 10;
constexpr std::uint64_t identification_block = 13;
constexpr std::uint64_t producer_record = 1;
constexpr std::uint64_t triple_record = 2;

// After a fault, every read gives 0.
class BitReader {
 public:
  explicit BitReader(Bytes bytes) : bytes_(bytes) {}

  bool is_sound() const { return is_sound_; }
  void require(bool condition) { is_sound_ = is_sound_ && condition; }

  std::uint64_t fixed(std::uint64_t width) {
    require(width <= 64 && width <= bits_left());
    std::uint64_t value = 0;
    for (std::uint64_t done = 0; is_sound_ && done < width;) {
      const std::uint64_t taken = std::min(8 - position_ % 8, width - done);
      const auto byte = std::to_integer<std::uint64_t>(bytes_[position_ / 8]);
      value |= ((byte >> (position_ % 8)) & ((1U << taken) - 1)) << done;
      done += taken;
      position_ += taken;
    }
    return value;
  }

  // Chunks of `width` bits, whose top bit says that another follows.
  std::uint64_t variable(std::uint64_t width) {
    require(width >= 2 && width <= 32);
    std::uint64_t value = 0;
    for (std::uint64_t shift = 0; is_sound_ && shift < 64; shift += width - 1) {
      const std::uint64_t more = std::uint64_t{1} << (width - 1);
      const std::uint64_t chunk = fixed(width);
      value |= (chunk & ~more) << shift;
      if (!(chunk & more)) return value;
    }
    is_sound_ = false;
    return 0;
  }

  void align() { skip((32 - position_ % 32) % 32); }

  void skip(std::uint64_t bits) {
    require(bits <= bits_left());
    if (is_sound_) position_ += bits;
  }

 private:
  std::uint64_t bits_left() const { return bytes_.size() * 8 - position_; }

  Bytes bytes_;
  std::uint64_t position_ = 0;
  bool is_sound_ = true;
};

struct Operand {
  enum Encoding : std::uint8_t { literal, fixed, variable, array, six_bit_letter, blob };
  Encoding encoding;
  std::uint64_t value;  // A literal's value, or a width.
};

using Abbreviation = std::vector<Operand>;

class BitcodeInspector {
 public:
  explicit BitcodeInspector(Bytes bytes) : bits_(bytes) {}

  // LLVM writes the producer, then the attributes, then the triple, then all the rest.
  Result<BitcodeInfo> run() {
    bits_.require(bits_.fixed(32) == stream_magic);
    while (is_reading()) {
      bits_.require(bits_.fixed(outermost_id_width) == enter_block);
      read_block(std::nullopt);
    }
    if (!bits_.is_sound())
      return fail("the bitcode is damaged or truncated: it names no target triple");
    return std::move(info_);
  }

 private:
  bool is_reading() const { return bits_.is_sound() && info_.triple.empty(); }

  void read_block(std::optional<std::uint64_t> parent) {
    const std::uint64_t block = bits_.variable(8);
    const std::uint64_t id_width = bits_.variable(4);
    bits_.align();
    const std::uint64_t words = bits_.fixed(32);
    const bool is_wanted = parent ? parent == module_block && block == attribute_group_block
                                  : block == module_block || block == identification_block;
    if (!is_wanted) return bits_.skip(words * 32);

    std::vector<Abbreviation> abbreviations;
    while (is_reading()) {
      const std::uint64_t id = bits_.fixed(id_width);
      if (id == end_block) return bits_.align();
      if (id == enter_block) {
        read_block(block);
      } else if (id == define_abbreviation) {
        abbreviations.push_back(read_abbreviation());
      } else if (id == unabbreviated_record) {
        note(block,
             read_record({{Operand::variable, 6}, {Operand::array}, {Operand::variable, 6}}));
      } else {
        bits_.require(id - first_abbreviation < abbreviations.size());
        if (bits_.is_sound()) note(block, read_record(abbreviations[id - first_abbreviation]));
      }
    }
  }

  Abbreviation read_abbreviation() {
    constexpr std::uint64_t max_operands = 64;  // LLVM's longest has about twenty.
    const std::uint64_t count = bits_.variable(5);
    bits_.require(count <= max_operands);
    Abbreviation operands;
    while (bits_.is_sound() && operands.size() < count) {
      if (bits_.fixed(1)) {
        operands.push_back({Operand::literal, bits_.variable(8)});
        continue;
      }
      const auto encoding = static_cast<Operand::Encoding>(bits_.fixed(3));
      const bool has_width = encoding == Operand::fixed || encoding == Operand::variable;
      const std::uint64_t width = has_width ? bits_.variable(5) : 0;
      operands.push_back({has_width && width == 0 ? Operand::literal : encoding, width});
    }
    return operands;
  }

  // One character for the record's code and one for each value, since only text is of interest.
  std::string read_record(const Abbreviation& operands) {
    std::string record;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].encoding == Operand::array) {
        // Elements that take no bits would let a few bytes claim an endless array.
        ++i;
        bits_.require(i < operands.size() && operands[i].encoding != Operand::literal);
        for (auto left = bits_.variable(6); left > 0 && bits_.is_sound(); --left)
          record += read_character(operands[i]);
      } else if (operands[i].encoding == Operand::blob) {
        const std::uint64_t size = bits_.variable(6);
        bits_.align();
        bits_.skip(size * 8);
        bits_.align();
      } else {
        record += read_character(operands[i]);
      }
    }
    return record;
  }

  char read_character(const Operand& operand) {
    constexpr std::string_view six_bit_letters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    std::uint64_t value = operand.value;
    if (operand.encoding == Operand::six_bit_letter) return six_bit_letters[bits_.fixed(6)];
    bits_.require(operand.encoding <= Operand::variable);
    if (operand.encoding == Operand::fixed) value = bits_.fixed(operand.value);
    if (operand.encoding == Operand::variable) value = bits_.variable(operand.value);
    return static_cast<char>(std::min<std::uint64_t>(value, 0x7f));
  }

  void note(std::uint64_t block, const std::string& record) {
    if (record.empty()) return;
    if (block == identification_block && record[0] == producer_record)
      info_.producer = record.substr(1);
    if (block == module_block && record[0] == triple_record) info_.triple = record.substr(1);
    if (block != attribute_group_block) return;
    if (info_.processor.empty()) info_.processor = attribute(record, "target-cpu");
    if (const auto features = attribute(record, "target-features"); !features.empty())
      info_.features += features + ',';
  }

  // An attribute with a text value is the number 4, then key and value, each ended by a zero.
  static std::string attribute(const std::string& group, const std::string& key) {
    const std::string start = '\4' + key + '\0';
    const auto found = group.find(start);
    return found == std::string::npos ? "" : group.c_str() + found + start.size();
  }

  BitReader bits_;
  BitcodeInfo info_;
};

}  // namespace

int BitcodeInfo::llvm_version() const {
  const auto digits = std::min(producer.find_first_of("0123456789"), producer.size());
  int version = 0;
  std::from_chars(producer.data() + digits, producer.data() + producer.size(), version);
  return version;
}

Result<BitcodeInfo> inspect_bitcode(Bytes bitcode) { return BitcodeInspector(bitcode).run(); }

}  // namespace baton::jit
