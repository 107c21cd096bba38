#include "plugins/amdgpu/metadata.h"

// The parser's header relies on this one.
#include <msgpack/unpack.hpp>

#include <msgpack/null_visitor.hpp>
#include <msgpack/parse.hpp>

#include <array>
#include <limits>

namespace baton::amdgpu {
namespace {

// Picks our fields out of the stream. No tree is built, so a length that the note only claims
// costs no memory. The shape, with the depth of each container, is
//   1{ amdhsa.kernels: 2[ 3{ .symbol, .args: 4[ 5{ .offset, .size, .value_kind } ] } ] }
class MetadataReader : public msgpack::null_visitor {
 public:
  explicit MetadataReader(Metadata& metadata) : metadata_(metadata) {}

  const char* problem() const { return problem_; }

  bool start_array(std::uint32_t size) {
    if (depth_ == 1 && keys_[1] == "amdhsa.printf" && size > 0) metadata_.uses_printf_buffer = true;
    return descend();
  }
  bool end_array() { return ascend(); }

  bool start_map(std::uint32_t /*size*/) { return descend(); }
  bool end_map() {
    if (in_argument() && !finish_argument()) return false;
    if (in_kernel() && !finish_kernel()) return false;
    return ascend();
  }

  bool start_map_key() {
    keys_[depth_] = {};
    reading_key_ = true;
    return true;
  }
  bool end_map_key() {
    reading_key_ = false;
    return true;
  }

  bool visit_str(const char* characters, std::uint32_t size) {
    const std::string_view text(characters, size);
    if (reading_key_)
      keys_[depth_] = text;
    else if (depth_ == 1 && key() == "amdhsa.target")
      metadata_.target = text;
    else if (in_kernel() && key() == ".symbol")
      kernel_.symbol = text;
    else if (in_argument() && key() == ".value_kind")
      argument_kind_ = text;
    return true;
  }

  bool visit_positive_integer(std::uint64_t value) {
    std::uint32_t* field = number_field();
    if (!field) return true;
    if (value > std::numeric_limits<std::uint32_t>::max()) return refuse("a number is too large");
    *field = static_cast<std::uint32_t>(value);
    return true;
  }

  bool visit_negative_integer(std::int64_t /*value*/) {
    return !number_field() || refuse("a size or offset is negative");
  }

 private:
  static constexpr std::size_t max_depth = 16;

  std::string_view key() const { return keys_[depth_]; }
  bool in_kernel() const { return depth_ == 3 && keys_[1] == "amdhsa.kernels"; }
  bool in_argument() const {
    return depth_ == 5 && keys_[1] == "amdhsa.kernels" && keys_[3] == ".args";
  }

  std::uint32_t* number_field() {
    if (in_argument()) {
      if (key() == ".offset") return &argument_.offset;
      if (key() == ".size") return &argument_.size;
    } else if (in_kernel()) {
      if (key() == ".kernarg_segment_size") return &kernel_.kernarg_bytes;
      if (key() == ".kernarg_segment_align") return &kernel_.kernarg_alignment;
      if (key() == ".max_flat_workgroup_size") return &kernel_.max_group_size;
      if (key() == ".vgpr_count") return &kernel_.vector_registers;
      if (key() == ".sgpr_count") return &kernel_.scalar_registers;
    }
    return nullptr;
  }

  bool descend() {
    if (reading_key_) return refuse("a key is not a string");
    if (depth_ == max_depth) return refuse("it is nested too deeply");
    keys_[++depth_] = {};
    return true;
  }

  bool ascend() {
    --depth_;
    return true;
  }

  bool finish_argument() {
    if (argument_kind_.empty()) return refuse("an argument has no kind");
    if (!argument_kind_.starts_with("hidden_")) kernel_.parameters.push_back(argument_);
    if (argument_kind_ == "hidden_private_base") kernel_.needs_apertures = true;
    argument_ = {};
    argument_kind_ = {};
    return true;
  }

  bool finish_kernel() {
    if (!kernel_.symbol.ends_with(".kd")) return refuse("a kernel has no descriptor symbol");
    if (kernel_.max_group_size == 0) return refuse("a kernel has no largest group size");
    metadata_.kernels.push_back(std::exchange(kernel_, {}));
    return true;
  }

  bool refuse(const char* problem) {
    problem_ = problem;
    return false;
  }

  Metadata& metadata_;
  KernelMetadata kernel_;
  Parameter argument_;
  std::string_view argument_kind_;
  std::array<std::string_view, max_depth + 1> keys_;
  std::size_t depth_ = 0;
  bool reading_key_ = false;
  const char* problem_ = "it is not MessagePack, or is cut short";
};

}  // namespace

Result<> read_metadata(Bytes note, Metadata& metadata) {
  MetadataReader reader(metadata);
  if (msgpack::parse(reinterpret_cast<const char*>(note.data()), note.size(), reader)) return {};
  return fail("the image's kernel metadata is damaged: {}", reader.problem());
}

}  // namespace baton::amdgpu
