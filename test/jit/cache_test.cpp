// The disk cache: its format, its key, its directory, and many processes at once.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "common/image/jit/cache_directory.h"
#include "test/jit/rig.h"

namespace baton::test {
namespace {

constexpr int killed = 128 + SIGKILL;
constexpr int crowd = 64;

const jit::Entry sample{{"0123456789abcdef0123456789abcdef", "LLVM19.1.7", "gfx90a:sramecc+:xnack-",
                         "--target=amdgcn-amd-amdhsa -O3", "the user's key"},
                        "/usr/bin/clang-19",
                        std::string("device\0code", 11)};

jit::CacheDirectory open_cache(const std::string& path, std::uint64_t bytes = 1 << 20) {
  return jit::CacheDirectory::open({.cache_directory = path, .cache_bytes = bytes}).value();
}

// Gives what the program wrote to standard error.
std::string pass(const Command& command) {
  const Outcome outcome = run(command);
  EXPECT_TRUE(outcome.passed()) << outcome;
  return outcome.err;
}

void pass_together(const Command& command, int count) {
  std::vector<std::jthread> processes;
  processes.reserve(count);
  for (int i = 0; i < count; ++i) processes.emplace_back([&] { EXPECT_EQ(pass(command), ""); });
}

std::string claim_of(const std::string& entry) {
  return entry.substr(0, entry.rfind('.')) + ".claim";
}

// A compiler that costs nothing, for tests that compile many times.
void replay_compiler(const JitRig& rig, const std::string& entry) {
  write_file(rig.path("code"), read_entry(entry).code);
  rig.set_compiler("exec cp " + rig.path("code") + " $output");
}

// That file must never change: users have caches like it.
TEST(JitEntry, OfVersionOneStaysReadable) {
  const JitRig rig;
  const std::string name = "/eb9ff1303106516d40fe4a4a8c4b52f9.entry";
  const auto cache = open_cache(rig.cache());
  write_file(rig.cache() + name, read_file(source_dir() + "/test/jit/version1" + name));
  EXPECT_EQ(cache.find(sample.key), sample.code);
  EXPECT_EQ(read_entry(rig.cache() + name).compiler, sample.compiler);
}

// Baton 0.1, as released, compiled this one from sum.c.
TEST(JitEntry, OfTheFirstReleaseIsFoundByItsKey) {
  const JitRig rig;
  const std::string name = "/1b7853e8246a364603f66b949e8d8103.entry";
  const auto cache = open_cache(rig.cache());
  write_file(rig.cache() + name, read_file(source_dir() + "/test/jit/version1" + name));
  const jit::Entry entry = read_entry(rig.cache() + name);
  EXPECT_EQ(entry.key.producer, "LLVM19.1.7");
  EXPECT_TRUE(entry.code.starts_with("\177ELF"));
  EXPECT_EQ(cache.find(entry.key), entry.code);
  EXPECT_TRUE(contains(run(rig.baton_cache({"list"})).out, "x86_64 -O3, LLVM19"));
}

TEST(JitEntry, IsRefusedAfterAnyChange) {
  const std::string whole = jit::encode_entry(sample);
  EXPECT_EQ(jit::parse_entry(jit::bytes_of(whole)).value().key, sample.key);
  EXPECT_FALSE(jit::parse_entry(jit::bytes_of(whole + '\0')));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_FALSE(jit::parse_entry(jit::bytes_of(whole).first(at))) << at;
    for (int bit = 0; bit < 8; ++bit) {
      std::string altered = whole;
      altered[at] ^= 1 << bit;
      EXPECT_FALSE(jit::parse_entry(jit::bytes_of(altered))) << at;
    }
  }
}

TEST(JitCache, MissesWhenAnyFieldOfTheKeyChanges) {
  const JitRig rig;
  const auto cache = open_cache(rig.cache());
  ASSERT_TRUE(cache.store(sample));
  using jit::Key;
  for (const auto field :
       {&Key::bitcode, &Key::producer, &Key::target, &Key::options, &Key::user}) {
    Key other = sample.key;
    (other.*field).pop_back();
    EXPECT_FALSE(cache.find(other));
    write_file(cache.path_of(other), jit::encode_entry(sample));
    EXPECT_FALSE(cache.find(other));
  }
  EXPECT_NE((Key{.options = "ab", .user = "c"}.name()), (Key{.options = "a", .user = "bc"}.name()));
  EXPECT_TRUE(cache.find(sample.key));
}

TEST(JitCache, CompilesAgainForOtherBitcodeOptionsOrUserKey) {
  const JitRig rig;
  pass(rig.start());
  pass(rig.start());
  EXPECT_EQ(rig.compiles(), 1);
  rig.warm(sum_doubled);
  pass(rig.start().with({{"LIBOMPTARGET_JIT_OPT_LEVEL", "2"}}));
  pass(rig.start().with({{"BATON_CACHE_KEY", "a"}}));
  pass(rig.start().with({{"BATON_CACHE_KEY", "A"}}));
  EXPECT_EQ(rig.compiles(), 5);
  EXPECT_EQ(rig.files().size(), 5);
}

TEST(JitCache, TellsProcessorsAndFeaturesApart) {
  if (const auto why = sum.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  const JitRig rig;
  const Program program{"jit_sum_gfx908"};
  const Command run_it = rig.start(program, "amdgpu").with({{"BATON_JIT_COMPILER", "/absent"}});
  for (const char* other : {"gfx908", "gfx90a:xnack+", "gfx90a:sramecc-"}) rig.warm(program, other);
  EXPECT_EQ(rig.files().size(), 3);
  EXPECT_TRUE(contains(run(run_it).err, "the cache has no sound entry"));
  rig.warm(program, "GFX90A");
  pass(run_it);
  pass(run_it.with({{"HSA_XNACK", "1"}}));
}

TEST(JitCache, CanBeBypassed) {
  const JitRig rig;
  const Environment off = {{"BATON_CACHE", "off"}};
  EXPECT_EQ(pass(rig.start().with(off)), "");
  EXPECT_TRUE(rig.files().empty());
  rig.warm(sum);
  pass(rig.start().with(off));
  EXPECT_EQ(rig.compiles(), 3);
}

TEST(JitCache, ReplacesADamagedEntry) {
  const JitRig rig;
  const std::string path = rig.warm(sum);
  const std::string sound = read_file(path);
  const std::string swapped = read_file(rig.warm(sum_doubled));
  std::string altered = sound;
  altered[sound.size() / 2] ^= 1;
  replay_compiler(rig, path);
  const auto expect_repair = [&] {
    const int before = rig.compiles();
    EXPECT_EQ(pass(rig.start()), "");
    EXPECT_EQ(rig.compiles(), before + 1);
    EXPECT_EQ(read_file(path), sound);
  };
  for (const std::string& damaged : {std::string(), sound.substr(0, 5000), altered, swapped}) {
    write_file(path, damaged);
    expect_repair();
  }
  unlink(path.c_str());
  mkfifo(path.c_str(), 0600);
  expect_repair();
}

TEST(JitCache, CostsAWarningAndACompileWhenItCannotBeWritten) {
  for (const auto& [fault, reason] :
       {std::pair("read_only", "Read-only file system"), std::pair("full", "No space left")}) {
    const JitRig rig;
    const std::string warning = pass(rig.start_with_disk_fault(fault));
    EXPECT_TRUE(contains(warning, "warning") && contains(warning, rig.cache()) &&
                contains(warning, reason))
        << warning;
    EXPECT_TRUE(rig.files().empty());
    rig.warm(sum);
    EXPECT_EQ(pass(rig.start_with_disk_fault(fault)), "");
    EXPECT_EQ(rig.compiles(), 2);
  }
  const JitRig rig;
  EXPECT_TRUE(contains(pass(rig.start().with({{"BATON_CACHE_DIR", rig.path("compiler/below")}})),
                       "Not a directory"));
  EXPECT_TRUE(contains(pass(rig.start().with({{"BATON_CACHE_DIR", ""}})), "no cache directory"));
  EXPECT_TRUE(contains(pass(rig.start().with({{"BATON_CACHE_SIZE", "4K"}})), "does not fit"));
}

TEST(JitCache, IsPrivateUnlessTheUserNamesIt) {
  const JitRig rig;
  const Command at_home = rig.start().with({{"BATON_CACHE_DIR", ""}, {"HOME", rig.path("home")}});
  const std::string folder = rig.path("home/.cache/baton/jit");
  pass(at_home);
  struct stat status{};
  ASSERT_EQ(stat(folder.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0700);
  pass(at_home.with({{"HOME", "/absent"}, {"XDG_CACHE_HOME", rig.path("home/.cache")}}));
  EXPECT_EQ(rig.compiles(), 1);

  for (const mode_t open_to_others : {0777, 01777, 0770}) {
    chmod(folder.c_str(), open_to_others);
    const int before = rig.compiles();
    EXPECT_TRUE(contains(pass(at_home), "others may write"));
    EXPECT_EQ(pass(at_home.with({{"BATON_CACHE_DIR", folder}})), "");
    EXPECT_EQ(rig.compiles(), before + 1);
  }
}

TEST(JitCache, EvictsTheLeastRecentlyUsed) {
  const JitRig rig;
  const auto numbered = [](int number) {
    jit::Entry entry = sample;
    entry.key.user = std::to_string(number);
    return entry;
  };
  const auto cache = open_cache(rig.cache(), 3 * jit::encode_entry(numbered(0)).size());
  for (int number = 0; number < 3; ++number) {
    ASSERT_TRUE(cache.store(numbered(number)));
    make_older(cache.path_of(numbered(number).key), 1000 - 100 * number);
  }
  for (const auto& [name, age] :
       {std::pair(sample.key.name() + ".1.part", 7200), std::pair(sample.key.name() + ".2.part", 0),
        std::pair(std::string("notes.entry"), 7200)}) {
    write_file(rig.cache() + '/' + name, "text");
    make_older(rig.cache() + '/' + name, age);
  }
  EXPECT_TRUE(cache.find(numbered(0).key));
  ASSERT_TRUE(cache.store(numbered(3)));
  for (int number = 0; number < 4; ++number)
    EXPECT_EQ(cache.find(numbered(number).key).has_value(), number != 1) << number;
  EXPECT_EQ(rig.files(".1.part").size(), 0);
  EXPECT_EQ(rig.files(".2.part").size() + rig.files("notes.entry").size(), 2);
}

TEST(JitCache, IsListedClearedAndWarmedByTheCommand) {
  const JitRig rig;
  const auto expect = [&](const std::vector<std::string>& words, int status, const char* text) {
    const Outcome outcome = run(rig.baton_cache(words));
    EXPECT_TRUE(outcome.status == status && contains(outcome.out + outcome.err, text)) << outcome;
  };
  expect({"list"}, 0, "0 entries");
  expect({"warm", sum.path(), "--arch", "x86_64,host"}, 0, "already in");
  pass(rig.start().with({{"BATON_JIT_COMPILER", ""}, {"PATH", "/absent"}}));
  EXPECT_EQ(rig.compiles(), 1);
  expect({"list"}, 0, "x86_64 -O3, LLVM19");
  write_file(rig.warm(sum_doubled), "damaged");
  expect({"list"}, 0, "unusable: it has no entry header");

  expect({"warm", sum.path()}, 2, "--arch is required");
  expect({"warm", sum.path(), "--arch", "mi250"}, 1, "such as gfx90a");
  expect({"warm", sum.path(), "--arch", "sm_90"}, 1, "no bitcode for sm_90");
  expect({"warm", Program{"jit_sum_ahead"}.path(), "--arch", "x86_64"}, 1, "-fopenmp-target-jit");
  expect({"warm", rig.path("absent"), "--arch", "x86_64"}, 1, "No such file");
  const Command too_small = rig.baton_cache({"warm", sum_doubled.path(), "--arch", "x86_64"});
  EXPECT_EQ(run(too_small.with({{"BATON_CACHE_SIZE", "4K"}})).status, 1);

  write_file(rig.cache() + "/notes", "not the cache's");
  expect({"clear"}, 0, "removed 2 entries");
  EXPECT_EQ(rig.files(), std::vector{rig.cache() + "/notes"});
}

// Only a holder that gets no time for seconds on end is passed over, so nearly always it is once.
TEST(JitSharing, ACrowdMostlyCompilesOnce) {
  const JitRig rig;
  pass_together(rig.start(), crowd);
  EXPECT_LE(rig.compiles(), 3);
  EXPECT_EQ(rig.files().size(), 1);
}

TEST(JitSharing, ALongCompileKeepsItsClaim) {
  const JitRig rig;
  rig.set_compiler("sleep 5");
  pass_together(rig.start(), 2);
  EXPECT_EQ(rig.compiles(), 1);
}

TEST(JitSharing, TheClaimOfASilentMachineIsPassedOver) {
  const JitRig rig;
  const std::string entry = rig.warm(sum);
  unlink(entry.c_str());
  write_file(claim_of(entry), "another machine 1\n");
  pass_together(rig.start(), 4);
  EXPECT_EQ(rig.files(), std::vector{entry});
}

TEST(JitSharing, AWriterMayDieAtAnyStep) {
  const JitRig rig;
  const std::string entry = rig.warm(sum);
  replay_compiler(rig, entry);
  int step = 1;
  for (;; ++step) {
    unlink(claim_of(entry).c_str());
    unlink(entry.c_str());
    if (run(rig.start_with_disk_fault(std::to_string(step))).status != killed) break;
    if (!rig.files(".entry").empty()) read_entry(entry);
    EXPECT_EQ(pass(rig.start()), "") << "after a death at step " << step;
    read_entry(entry);
  }
  EXPECT_GE(step, 8);
  EXPECT_FALSE(rig.files(".part").empty());
}

// The other entry has the same kernel, which gives another answer.
TEST(JitSharing, ACrowdIsRightWhileWritersDieAndEntriesAreDamaged) {
  const unsigned seed = std::random_device()();
  SCOPED_TRACE("seed " + std::to_string(seed));
  const JitRig rig;
  const std::string entry = rig.warm(sum);
  const std::string sound = read_file(entry);
  const std::string other = read_file(rig.warm(sum_doubled));
  replay_compiler(rig, entry);
  ASSERT_EQ(run(rig.baton_cache({"clear"})).status, 0);

  std::atomic<int> deaths = 0;
  const auto kill_writers = [&](const std::stop_token& stop) {
    for (std::mt19937 random(seed); !stop.stop_requested();) {
      const Outcome outcome = run(rig.start_with_disk_fault(std::to_string(1 + random() % 8)));
      EXPECT_TRUE(outcome.passed() || outcome.status == killed) << outcome << "seed " << seed;
      deaths += outcome.status == killed;
    }
  };
  const auto damage_entries = [&](const std::stop_token& stop) {
    for (std::mt19937 random(~seed); !stop.stop_requested(); usleep(random() % 20'000)) {
      std::string altered = sound;
      altered[random() % sound.size()] ^= 1 + random() % 255;
      const std::string forms[] = {altered, sound.substr(0, random() % sound.size()), other};
      write_file(entry, forms[random() % 3]);
    }
  };
  {
    const std::jthread killer(kill_writers);
    const std::jthread damager(damage_entries);
    for (int round = 0; round < 50 && (round < 2 || deaths < 2); ++round)
      pass_together(rig.start(), crowd);
  }
  EXPECT_GE(deaths, 2);
  pass(rig.start());
  EXPECT_EQ(read_file(entry), sound);
}

}  // namespace
}  // namespace baton::test
