// What the two parts of the conformance suite share. Its parameter names the plugin, as for Rig.
#pragma once

#include <numeric>

#include "test/plugins/rig.h"

namespace baton::test {

inline std::vector<Word> counting_from(Word first, std::size_t count) {
  std::vector<Word> words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

// Uploads words in pieces, adds to them on the device, and downloads them in pieces. The pieces
// take the given routes in turn.
class AddBatch {
 public:
  static constexpr std::size_t words_per_piece = 8;

  AddBatch(Rig& rig, std::size_t pieces, std::span<const Route> up, std::span<const Route> down)
      : count_(pieces * words_per_piece),
        input_(rig.allocate<Word>(MemoryKind::pinned, count_)),
        output_(rig.allocate<Word>(MemoryKind::pinned, count_)) {
    auto* from = rig.allocate<Word>(MemoryKind::device, count_);
    auto* to = rig.allocate<Word>(MemoryKind::device, count_);
    constexpr auto bytes = words_per_piece * sizeof(Word);
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      const auto at = piece * words_per_piece;
      uploads_.push_back({from + at, input_ + at, bytes, up[piece % up.size()]});
      downloads_.push_back({output_ + at, to + at, bytes, down[piece % down.size()]});
    }
    arguments_ = {word(to), word(from), count_, addend};
    launch_ = {.kernel = rig.kernel("add"), .arguments = arguments_};
  }

  // With input that no earlier batch had.
  Batch next() {
    first_ += count_;
    std::iota(input_, input_ + count_, first_);
    return {.uploads = uploads_, .launch = &launch_, .downloads = downloads_};
  }

  bool is_right() const {
    for (std::size_t i = 0; i < count_; ++i)
      if (output_[i] != first_ + i + addend) return false;
    return true;
  }

 private:
  static constexpr Word addend = Word{5} << 40;

  std::size_t count_;
  Word* input_;
  Word* output_;
  Word first_ = 0;
  std::vector<Copy> uploads_;
  std::vector<Copy> downloads_;
  std::array<Word, 4> arguments_{};
  Launch launch_;
};

class ContractFixture : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda" && !BATON_HAS_CUDA_TOOLKIT)
      GTEST_SKIP() << "no CUDA toolkit was found to build the kernels; see scripts/toolchains";
    open({});
  }

  void open(const DeviceOptions& options) {
    const std::string image_name = is_example() ? "host" : GetParam();
    rig.emplace(GetParam(), image_name, options);
    image = read_image(image_name);
    routes = rig->routes();
  }

  // The examples take what the contract leaves open: they have one device, lock nothing, allocate
  // for each batch, and look for damage only in Plugin::check_image.
  static bool is_example() { return GetParam() == "example" || GetParam() == "version1"; }

  std::vector<Word> read_words(Rig& owner, const void* address, std::size_t count) const {
    auto* pinned = owner.allocate<Word>(MemoryKind::pinned, count);
    const Copy download{pinned, address, count * sizeof(Word), routes.front()};
    owner.run({.downloads = {&download, 1}});
    return {pinned, pinned + count};
  }

  std::optional<Rig> rig;
  ImageBytes image;
  std::vector<Route> routes;
};

inline const auto every_plugin = testing::Values("host", "amdgpu", "cuda", "example", "version1");
inline const auto built_in_plugins = testing::Values("host", "amdgpu", "cuda");

inline std::string plugin_name(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace baton::test
