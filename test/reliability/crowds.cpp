// crowds FIRST_SEED PROGRAMS: runs generated programs in which threads share data as QMCPACK's
// crowds do, and checks them against the model.
//
// All threads map the same inputs, and the same array of walkers. Each thread owns some of those
// walkers, and attaches their pointers to cells of its own. Now and then the threads meet: their
// kernels wait until every thread has arrived, so a runtime that makes one thread wait for
// another's kernel hangs.
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>

#include "test/programs/check.h"
#include "test/runtime/mapping_model.h"

extern "C" void* llvm_omp_target_alloc_host(std::size_t size, int device);
extern "C" void llvm_omp_target_free_host(void* address, int device);

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

// Runs a target construct to its end, with `nowait` or without.
#define OFFLOAD(is_nowait, statement, ...) \
  if (is_nowait) {                         \
    PRAGMA(omp target __VA_ARGS__ nowait)  \
    statement;                             \
    PRAGMA(omp taskwait)                   \
  } else {                                 \
    PRAGMA(omp target __VA_ARGS__)         \
    statement;                             \
  }

namespace {

namespace map = baton::abi::map;
using namespace baton::test;
using Byte = unsigned char;

constexpr int device_count = 2;
constexpr int max_threads = 4;  // More would share AMD's hardware queues, and could not meet.
constexpr int walkers_per_thread = 3;
constexpr int steps_per_thread = 24;
constexpr int hang_seconds = 30;

char description[200];  // Of the program that is running.

[[noreturn]] void fail(const char* what) {
  dprintf(STDERR_FILENO, "FAIL: %s, in %s\n", what, description);
  _Exit(1);
}

void require(bool holds, const char* otherwise) {
  if (!holds) fail(otherwise);
}

// <random> would add seconds to each of this file's four compilations.
class Dice {
 public:
  Dice(unsigned seed, unsigned stream) : state_(std::uint64_t{seed} << 8 | stream) {}

  int below(int limit) {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15;
    return static_cast<int>((bits >> 32) % limit);
  }
  bool one_in(int count) { return below(count) == 0; }

 private:
  std::uint64_t state_;
};

// A program leaves some features out, so that one fault does not hide behind another.
struct Features {
  explicit Features(Dice& dice)
      : threads(2 + dice.below(max_threads - 1)),
        device(dice.below(device_count)),
        over_aligns(dice.one_in(2)),
        meets(!dice.one_in(3)),
        defers(dice.one_in(8)),
        keeps_inputs(dice.one_in(3)),
        keeps_walkers(!dice.one_in(3)),
        keeps_cells(dice.one_in(4)) {}

  int threads;
  int device;
  bool over_aligns;
  bool meets;
  bool defers;  // Half of its constructs are nowait ones.
  // What is kept is mapped from the program's start to its end. The rest comes and goes.
  bool keeps_inputs, keeps_walkers, keeps_cells;
};

// An array of a type that is as large as its alignment, and the elements of it that get mapped. A
// compiler tells the runtime only addresses and sizes, so bytes can stand for every such type.
struct Array {
  Array(Dice& dice, const Features& features)
      : alignment(features.over_aligns ? 32 << dice.below(8) : 1 << dice.below(5)),
        first(alignment * dice.below(3)),
        size(alignment * (1 + dice.below(features.over_aligns ? 3 : 1 << dice.below(10)))),
        bytes(static_cast<Byte*>(std::aligned_alloc(alignment, first + size))),
        expected(first + size) {
    write_on_host(dice);
  }
  Array(const Array&) = delete;
  ~Array() { std::free(bytes); }

  void write_on_host(Dice& dice) {
    const int start = dice.below(256);
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = bytes[i] = start + i * 5 + (i >> 8);
  }

  std::vector<Section> mapped_as(std::uint64_t type) const { return {{first, first + size, type}}; }
  std::size_t last() const { return first + size - 1; }

  const std::size_t alignment, first, size;
  Byte* const bytes;
  Values expected;
};

struct Walker {
  Byte* cells;
  int weight;
};

struct Meeting {
  int leader;     // This thread comes with a kernel. The others may come without.
  int input;      // All of them map this one.
  int* arrivals;  // In memory that both the host and the device reach.
};

// What the threads of one program share.
struct Program {
  explicit Program(Dice dice) : features(dice), walkers(features.threads * walkers_per_thread) {
    for (int i = 0; i < 2; ++i) inputs.emplace_back(dice, features);
    arrivals = static_cast<int*>(
        llvm_omp_target_alloc_host(steps_per_thread * sizeof(int), features.device));
    for (int step = 0; step < steps_per_thread; ++step) {
      arrivals[step] = 0;
      if (features.meets && dice.one_in(8))
        meetings[step] = {dice.below(features.threads), dice.below(2), &arrivals[step]};
    }
  }
  ~Program() { llvm_omp_target_free_host(arrivals, features.device); }

  const Features features;
  std::vector<Walker> walkers;
  std::deque<Array> inputs;
  int* arrivals;
  Meeting meetings[steps_per_thread] = {};
};

bool setting_is(const char* name, const char* value) {
  const char* setting = std::getenv(name);
  return setting && std::strcmp(setting, value) == 0;
}

// The CUDA simulator runs one kernel at a time. On AMD's copy engine, a download that waits for its
// kernel holds up those behind it, and a kernel's first launch needs one. There, only the leader
// brings a kernel to a meeting, and no thread may have work left from before it.
bool a_kernel_holds_up_others() {
  return setting_is("LIBOMPTARGET_PLUGIN", "cuda") || setting_is("BATON_COPY", "engine");
}

// What a kernel saw.
struct Sighting {
  std::uintptr_t input, alias, cells;
};

#pragma omp declare target
void arrive_and_wait(int* arrivals, int party) {
  __sync_fetch_and_add(arrivals, 1);
  // ThreadSanitizer would take a simulated GPU's atomic load for a plain one.
  while (__sync_val_compare_and_swap(arrivals, party, party) != party) {
#if !defined(__AMDGCN__) && !defined(__NVPTX__)
    sched_yield();
#endif
  }
}

// `alias` is a pointer to the input's last byte that no clause names.
Sighting advance(const Walker& walker, long first, long last, const Byte* input, const Byte* alias,
                 int* arrivals, int party) {
  if (party > 0) arrive_and_wait(arrivals, party);
  walker.cells[first] = walker.cells[first] * 3 + *alias + walker.weight;
  walker.cells[last] += ON_DEVICE;
  return {reinterpret_cast<std::uintptr_t>(input), reinterpret_cast<std::uintptr_t>(alias),
          reinterpret_cast<std::uintptr_t>(walker.cells)};
}
#pragma omp end declare target

// One thread's part of a program.
class Crowd {
 public:
  Crowd(Program& program, unsigned seed, int thread)
      : program_(program), features_(program.features), thread_(thread), dice_(seed, thread + 1) {
    for (int i = 0; i < walkers_per_thread; ++i) {
      Member& member = members_.emplace_back(i * features_.threads + thread, dice_, features_);
      program.walkers[member.index] = {member.cells().bytes, member.weight};
    }
  }

  void run() {
    // This takes the table's lock, which shows ThreadSanitizer that libomp's helper threads come
    // after this thread's last program.
    check_all();
    if (features_.keeps_cells)
      for (Member& member : members_) attach(member);
    for (const Meeting& meeting : program_.meetings) {
      Member& member = members_[dice_.below(walkers_per_thread)];
      meeting.arrivals ? attend(meeting, member) : step(member);
      check(member);
    }
    for (Member& member : members_)
      while (member.attachments > 0) detach(member);
  }

  void check_all() {
    for (Member& member : members_) check(member);
  }

 private:
  struct Cells : Array {
    using Array::Array;
    MappingModel model{expected};
  };

  // What should be true of one of this thread's walkers.
  struct Member {
    Member(int index, Dice& dice, const Features& features)
        : index(index), weight(dice.below(256)), choices{{dice, features}, {dice, features}} {}

    Cells& cells() { return choices[chosen]; }

    const int index;
    int weight;
    Cells choices[2];
    int chosen = 0;
    int attachments = 0;  // `enter data` constructs that have not been undone.
  };

  Walker& walker_of(const Member& member) { return program_.walkers[member.index]; }
  bool defers() { return features_.defers && dice_.one_in(2); }

  void step(Member& member) {
    switch (dice_.below(9)) {
      case 0:
        return member.cells().write_on_host(dice_);
      case 1:
        if (!features_.keeps_cells) attach(member);
        return;
      case 2:
        if (!features_.keeps_cells && member.attachments > 0) detach(member);
        return;
      case 3:
        return point_elsewhere(member);
      case 4:
        return upload_weight(member);
      case 5:
        return download_weight(member);
      case 6:
        return enter_and_exit(program_.inputs[dice_.below(2)]);
      default:
        return region(member, program_.inputs[dice_.below(2)], nullptr);
    }
  }

  void attend(const Meeting& meeting, Member& member) {
    const Array& input = program_.inputs[meeting.input];
    if (a_kernel_holds_up_others()) {
#pragma omp barrier
    }
    if (thread_ == meeting.leader || !(a_kernel_holds_up_others() || dice_.one_in(4)))
      return region(member, input, meeting.arrivals);
    while (__atomic_load_n(meeting.arrivals, __ATOMIC_SEQ_CST) == 0) usleep(20);
    enter_and_exit(input);
    if (!features_.keeps_cells) attach(member);
    upload_weight(member);
    __sync_fetch_and_add(meeting.arrivals, 1);
  }

  void region(Member& member, const Array& shared, int* arrivals) {
    Cells& cells = member.cells();
    Walker *walkers = program_.walkers.data(), *walker = &walker_of(member);
    const Byte *input = shared.bytes, *alias = &input[shared.last()];
    const long count = program_.walkers.size(), index = member.index;
    const long first = cells.first, last = cells.last(), size = cells.size;
    const long input_first = shared.first, input_size = shared.size;
    const int party = arrivals ? features_.threads : 0;
    Sighting seen = {};
#define REGION(...)                                                                             \
  OFFLOAD(defers(), seen = advance(walkers[index], first, last, input, alias, arrivals, party), \
          map(to : walkers[:count], input [input_first:input_size]) map(from : seen)            \
              is_device_ptr(arrivals) __VA_ARGS__)
    if (member.attachments > 0 && (features_.keeps_cells || dice_.one_in(2))) {
      REGION()
    } else {
      REGION(map(tofrom : walker->cells [first:size]))
    }
    require(seen.input % shared.alignment == 0, "an input is misaligned");
    require(seen.cells % cells.alignment == 0, "a walker's cells are misaligned");
    require(seen.alias == seen.input + shared.last(), "a pointer misses its array");

    const auto sections = cells.mapped_as(map::to | map::from);
    cells.model.enter(sections);
    Values& device = cells.model.device();
    device[first] = (device[first] * 3 + shared.expected.back() + member.weight) % 256;
    device[last] = (device[last] + 1) % 256;
    cells.model.exit(sections);
  }

  void attach(Member& member) {
    Cells& cells = member.cells();
    Walker *walkers = program_.walkers.data(), *walker = &walker_of(member);
    const long count = program_.walkers.size(), first = cells.first, size = cells.size;
    OFFLOAD(defers(), , enter data map(to : walkers[:count], walker->cells [first:size]))
    cells.model.enter(cells.mapped_as(map::to));
    ++member.attachments;
  }

  void detach(Member& member) {
    Cells& cells = member.cells();
    Walker *walkers = program_.walkers.data(), *walker = &walker_of(member);
    const long count = program_.walkers.size(), first = cells.first, size = cells.size;
    OFFLOAD(defers(), ,
            exit data map(release : walkers[:count]) map(from : walker->cells [first:size]))
    cells.model.exit(cells.mapped_as(map::from));
    --member.attachments;
  }

  void enter_and_exit(const Array& shared) {
    const Byte* input = shared.bytes;
    const long first = shared.first, size = shared.size;
    OFFLOAD(defers(), , enter data map(to : input [first:size]))
    const void* address = omp_get_mapped_ptr(&input[first], features_.device);
    require(address && reinterpret_cast<std::uintptr_t>(address) % shared.alignment == 0,
            "an entered input is absent or misaligned");
    OFFLOAD(defers(), , exit data map(release : input [first:size]))
  }

  // Otherwise another thread may be uploading the walkers, and the host's must not change.
  bool walkers_stay_mapped() const {
    return features_.keeps_walkers ||
           std::ranges::any_of(members_, [](const Member& each) { return each.attachments > 0; });
  }

  void point_elsewhere(Member& member) {
    if (member.attachments > 0 || !walkers_stay_mapped()) return;
    member.chosen = 1 - member.chosen;
    walker_of(member).cells = member.cells().bytes;
  }

  // These two copy a whole walker, and must leave its pointer alone on both sides.
  void upload_weight(Member& member) {
    if (!walkers_stay_mapped()) return;
    Walker* walker = &walker_of(member);
    walker->weight = member.weight = dice_.below(256);
    OFFLOAD(defers(), , update to(walker[:1]))
  }

  void download_weight(Member& member) {
    if (member.attachments == 0) return;
    Walker* walker = &walker_of(member);
    walker->weight = -1;
    OFFLOAD(defers(), , update from(walker[:1]))
  }

  void check(Member& member) {
    const Cells& cells = member.cells();
    require(walker_of(member).cells == cells.bytes, "the host's pointer has changed");
    require(walker_of(member).weight == member.weight, "a weight is wrong");
    require(std::equal(cells.expected.begin(), cells.expected.end(), cells.bytes),
            "a cell is wrong");
    require(!omp_target_is_present(&cells.bytes[cells.last()], features_.device) ==
                cells.model.mapped().empty(),
            "the presence of cells is wrong");
  }

  Program& program_;
  const Features& features_;
  const int thread_;
  Dice dice_;
  std::deque<Member> members_;
};

void describe(unsigned seed, const Features& features) {
  const auto word = [](bool is_on, const char* text) { return is_on ? text : ""; };
  snprintf(description, sizeof description, "the program of seed %u: %d threads%s%s%s%s%s%s", seed,
           features.threads, word(features.over_aligns, ", over-aligned"),
           word(features.meets, ", meetings"), word(features.defers, ", nowait"),
           word(features.keeps_inputs, ", inputs kept"),
           word(features.keeps_walkers, ", walkers kept"),
           word(features.keeps_cells, ", cells kept"));
}

template <class Element>
void keep(const Element* elements, long first, long count) {
#pragma omp target enter data map(to : elements[first : count])
}

template <class Element>
void finish_with(const Element* elements, long first, long count, bool was_kept) {
#pragma omp target exit data map(release : elements[first : count]) if (was_kept)
  require(!omp_target_is_present(&elements[first], omp_get_default_device()),
          "shared data stays mapped");
}

void run_program(unsigned seed) {
  Program program(Dice(seed, 0));
  const Features& features = program.features;
  describe(seed, features);
  alarm(hang_seconds);
  omp_set_default_device(features.device);
  std::deque<Crowd> crowds;
  for (int thread = 0; thread < features.threads; ++thread)
    crowds.emplace_back(program, seed, thread);

  if (features.keeps_walkers) keep(program.walkers.data(), 0, program.walkers.size());
  for (const Array& input : program.inputs)
    if (features.keeps_inputs) keep(input.bytes, input.first, input.size);
#pragma omp parallel num_threads(features.threads)
  {
    CHECK_EQUAL(omp_get_num_threads(), features.threads);
    crowds[omp_get_thread_num()].run();
  }
  finish_with(program.walkers.data(), 0, program.walkers.size(), features.keeps_walkers);
  for (const Array& input : program.inputs)
    finish_with(input.bytes, input.first, input.size, features.keeps_inputs);
  for (Crowd& crowd : crowds) crowd.check_all();
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3 && omp_get_num_devices() >= device_count);
  std::signal(SIGALRM, [](int) { fail("the threads wait for each other"); });
  const unsigned first_seed = atoi(argv[1]);
  for (int i = 0; i < atoi(argv[2]); ++i) run_program(first_seed + i);
  return pass();
}
