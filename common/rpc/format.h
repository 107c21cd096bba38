// One lane's printf, formatted on the host. Pure.
//
// The format and the arguments come from a kernel, and need not agree. No argument is ever used as
// a host address, a missing one counts as zero, and %n does nothing. A conversion that C does not
// have, or that is wider than 65,536 characters, is printed as it was written.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace baton::rpc {

class Format {
 public:
  // Arguments have 4 or 8 bytes. Unless they are packed, each is aligned to its size.
  Format(std::string_view text, bool is_packed);

  // How many bytes of arguments the format calls for.
  std::size_t argument_bytes() const;

  // The device addresses that the %s conversions name, in order and without the null ones.
  std::vector<std::uint64_t> string_addresses(std::string_view arguments) const;

  // `strings` are what lies at those addresses. The result is cut off soon after `limit` bytes.
  std::string print(std::string_view arguments, std::span<const std::string> strings,
                    std::size_t limit) const;

 private:
  std::string text_;
  bool is_packed_;
};

}  // namespace baton::rpc
