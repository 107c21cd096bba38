#include "common/image/jit/entry.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <bit>

namespace baton::jit {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view entry_magic = "BATONJIT";
constexpr std::size_t version_offset = 8;
constexpr std::size_t checksum_offset = 12;
constexpr std::size_t fields_offset = checksum_offset + digest_digits;

constexpr std::array key_fields = {&Key::bitcode, &Key::producer, &Key::target, &Key::options,
                                   &Key::user};

template <class Number>
void append_number(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void append_field(std::string& bytes, std::string_view field) {
  append_number<std::uint64_t>(bytes, field.size());
  bytes += field;
}

void append_key(std::string& bytes, const Key& key) {
  for (const auto field : key_fields) append_field(bytes, key.*field);
}

Result<std::string> take_field(Bytes& rest) {
  const auto size = read_at<std::uint64_t>(rest, 0);
  const auto field = size ? slice(rest, sizeof *size, *size) : std::nullopt;
  if (!field) return fail("a field runs past its end");
  rest = rest.subspan(sizeof *size + *size);
  return std::string(text_of(*field));
}

}  // namespace

std::string digest(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string Key::name() const {
  std::string bytes;
  append_key(bytes, *this);
  return digest(bytes_of(bytes));
}

std::string encode_entry(const Entry& entry) {
  std::string bytes(entry_magic);
  append_number(bytes, entry_version);
  bytes.resize(fields_offset);
  append_key(bytes, entry.key);
  append_field(bytes, entry.compiler);
  append_field(bytes, entry.code);
  bytes.replace(checksum_offset, digest_digits, digest(bytes_of(bytes).subspan(fields_offset)));
  return bytes;
}

Result<Entry> parse_entry(Bytes bytes) {
  if (bytes.size() < fields_offset || !text_of(bytes).starts_with(entry_magic))
    return fail("it has no entry header");
  if (const auto version = *read_at<std::uint32_t>(bytes, version_offset); version != entry_version)
    return fail("it has format version {}, and Baton knows {}", version, entry_version);
  Bytes rest = bytes.subspan(fields_offset);
  if (text_of(bytes).substr(checksum_offset, digest_digits) != digest(rest))
    return fail("its checksum is wrong");

  Entry entry;
  for (const auto field : key_fields) entry.key.*field = BATON_TRY(take_field(rest));
  entry.compiler = BATON_TRY(take_field(rest));
  entry.code = BATON_TRY(take_field(rest));
  if (!rest.empty()) return fail("bytes follow its last field");
  return entry;
}

}  // namespace baton::jit
