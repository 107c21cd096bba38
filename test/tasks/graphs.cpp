// Random graphs of target and host tasks, whose results must be those of running them in order.
//
// usage: graphs FIRST_SEED COUNT
#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "test/programs/check.h"

extern "C" void* llvm_omp_target_alloc_host(size_t size, int device);
extern "C" void llvm_omp_target_free_host(void* address, int device);

#pragma omp begin declare target
static unsigned mix(unsigned own, unsigned other, unsigned salt) {
  return own * 31 + other * 7 + salt;
}
#pragma omp end declare target

namespace {

constexpr int device_count = 2;
constexpr int host = device_count;

// Only its two ends are ever used, and always hold the same number.
struct Array {
  unsigned* cells;
  int size;
};

// An array, with what the serial model says of it.
struct Variable {
  Array array;
  bool is_pinned;
  std::array<unsigned, device_count + 1> value;  // On each device, and on the host.
  std::array<int, device_count> count;           // References.

  unsigned& seen_from(int device) {
    return value[device < host && count[device] > 0 ? device : host];
  }
};

// A task's dependences by kind. `objects` has those that are passed as depend objects.
struct Dependences {
  std::vector<unsigned*> in, inout, mutex, set;
  std::vector<omp_depend_t> objects;
};

#define EACH(kind, list) depend(iterator(i = 0 : d.list.size()), kind : *d.list.data()[i])
#define DEPEND               \
  EACH(in, in)               \
  EACH(inout, inout)         \
  EACH(mutexinoutset, mutex) \
  EACH(inoutset, set) depend(iterator(i = 0 : d.objects.size()), depobj : d.objects.data()[i])
#define PRAGMA_TEXT(...) _Pragma(#__VA_ARGS__)
#define OMP(...) PRAGMA_TEXT(omp __VA_ARGS__)

class Graph {
 public:
  explicit Graph(unsigned seed) : seed_(seed), random_(seed) {
    for (Variable& each : variables_) {
      each = {};
      each.array.size = below(40) == 0 ? 270000 : std::array{1, 2, 9, 300, 20000}[below(5)];
      each.is_pinned = below(5) == 0;
      const size_t bytes = each.array.size * sizeof(unsigned);
      each.array.cells = static_cast<unsigned*>(
          each.is_pinned ? llvm_omp_target_alloc_host(bytes, 0) : malloc(bytes));
      each.array.cells[0] = each.array.cells[each.array.size - 1] = each.value[host] = random_();
    }
    // Some graphs stay on the device, where chains grow long; others keep leaving it.
    host_share_ = std::array{0, 0, 1, 4}[below(4)];
    spreads_ = below(3) == 0;
    for (Variable& each : variables_)
      if (below(4) != 0) enter(each, 0);
  }

  void run() {
    for (int left = 10 + below(40); left > 0; --left) {
      if (below(30) != 0) {
        add_task();
        continue;
      }
#pragma omp taskgroup
      for (int i = below(6); i > 0; --i) add_task();
    }
    for (Variable& each : variables_)
      for (int device = 0; device < device_count; ++device)
        while (each.count[device] > 0) exit_from(each, device);
#pragma omp taskwait
    for (Variable& each : variables_) {
      expect_on_host(each);
      CHECK(!omp_target_is_present(each.array.cells, 0) &&
            !omp_target_is_present(each.array.cells, 1));
      each.is_pinned ? llvm_omp_target_free_host(each.array.cells, 0) : free(each.array.cells);
    }
    for (omp_depend_t& object : made_objects_) {
#pragma omp depobj(object) destroy
    }
  }

 private:
  int below(int bound) { return random_() % bound; }

  void expect_on_host(Variable& variable) const {
    const auto [cells, size] = variable.array;
    if (cells[0] == variable.value[host] && cells[size - 1] == cells[0]) return;
    fprintf(stderr, "seed %u: %u and %u, not %u\n", seed_, cells[0], cells[size - 1],
            variable.value[host]);
    CHECK(!"the graph agrees with the model");
  }

  // Now and then with a needless one, which joins chains, or by way of a depend object.
  Dependences writing(const Variable& written, const Variable* read = nullptr) {
    Dependences d;
    if (below(6) == 0) {
      omp_depend_t object;
      unsigned* cells = written.array.cells;
#pragma omp depobj(object) depend(inout : cells[0])
      d.objects = {made_objects_.emplace_back(object)};
    } else {
      d.inout = {written.array.cells};
    }
    if (read) d.in = {read->array.cells};
    if (below(8) == 0) d.in.push_back(variables_[below(variables_.size())].array.cells);
    return d;
  }

  void enter(Variable& variable, int device) {
    Dependences d = writing(variable);
    unsigned* a = variable.array.cells;
    const int n = variable.array.size;
    OMP(target enter data map(to : a [0:n]) device(device) nowait DEPEND)
    if (variable.count[device]++ == 0) variable.value[device] = variable.value[host];
  }

  void exit_from(Variable& variable, int device) {
    Dependences d = writing(variable);
    unsigned* a = variable.array.cells;
    const int n = variable.array.size;
    OMP(target exit data map(from : a [0:n]) device(device) nowait DEPEND)
    if (variable.count[device] > 0 && --variable.count[device] == 0)
      variable.value[host] = variable.value[device];
  }

  void move_data(Variable& variable, int device) {
    const int choice = below(8);
    if (choice < 2) return enter(variable, device);
    if (choice == 2) return exit_from(variable, device);
    Dependences d = writing(variable);
    unsigned* a = variable.array.cells;
    const int n = variable.array.size;
    if (choice == 3) {
      OMP(target exit data map(delete : a [0:n]) device(device) nowait DEPEND)
      variable.count[device] = 0;
    } else if (choice < 6) {
      OMP(target update to(a [0:n]) device(device) nowait DEPEND)
      variable.seen_from(device) = variable.value[host];
    } else {
      OMP(target update from(a [0:n]) device(device) nowait DEPEND)
      variable.value[host] = variable.seen_from(device);
    }
  }

  void compute_on_device(Variable& written, Variable& read, int device) {
    Dependences d = writing(written, &read);
    unsigned *a = written.array.cells, *b = read.array.cells;
    const int n = written.array.size, m = read.array.size, choice = below(12);
    const unsigned salt = below(1000);
    if (choice == 0) {
      OMP(target map(always, tofrom : a [0:n]) map(to : b [0:m]) device(device) nowait DEPEND)
      a[0] = a[n - 1] = mix(a[0], b[m - 1], salt + ON_DEVICE);
      written.seen_from(device) = written.value[host] =
          mix(written.value[host], read.seen_from(device), salt + 1);
    } else if (choice < 4 && written.is_pinned && device == 0) {
      OMP(target is_device_ptr(a) map(to : b [0:m]) nowait DEPEND)
      a[0] = a[n - 1] = mix(a[0], b[m - 1], salt + ON_DEVICE);
      written.value[host] = mix(written.value[host], read.seen_from(device), salt + 1);
    } else {
      if (choice == 4) {
        Array* holder = &written.array;
        OMP(target map(to : holder [0:1], b [0:m]) map(tofrom : holder->cells [0:n]) device(device)
                nowait DEPEND)
        holder->cells[0] = holder->cells[n - 1] = mix(holder->cells[0], b[m - 1], salt + ON_DEVICE);
      } else if (choice == 5 && below(3) == 0) {
        OMP(target map(tofrom : a [0:n]) map(to : b [0:m]) device(device)
                nowait depend(inout : omp_all_memory))
        a[0] = a[n - 1] = mix(a[0], b[m - 1], salt + ON_DEVICE);
      } else {
        OMP(target map(tofrom : a [0:n]) map(to : b [0:m]) device(device) nowait DEPEND)
        a[0] = a[n - 1] = mix(a[0], b[m - 1], salt + ON_DEVICE);
      }
      written.seen_from(device) = mix(written.seen_from(device), read.seen_from(device), salt + 1);
    }
  }

  // Tasks of one set run in any order, so all that they do is add. Those of an inoutset also run
  // side by side, and so may not copy.
  void add_in_a_set(Variable& variable, int device) {
    const bool is_exclusive = (device < host && variable.count[device] == 0) || below(2) == 0;
    Dependences d;
    (is_exclusive ? d.mutex : d.set) = {variable.array.cells};
    unsigned* a = variable.array.cells;
    const int n = variable.array.size;
    const unsigned amount = below(1000);
    const auto add = [=](unsigned* cells, unsigned more) {
      __atomic_fetch_add(&cells[0], more, __ATOMIC_RELAXED);
      if (n > 1) __atomic_fetch_add(&cells[n - 1], more, __ATOMIC_RELAXED);
    };
    if (device == host) {
      OMP(task DEPEND)
      add(a, amount + 1);
    } else {
      OMP(target map(tofrom : a [0:n]) device(device) nowait DEPEND) {
        __atomic_fetch_add(&a[0], amount + ON_DEVICE, __ATOMIC_RELAXED);
        if (n > 1) __atomic_fetch_add(&a[n - 1], amount + ON_DEVICE, __ATOMIC_RELAXED);
      }
    }
    variable.seen_from(device) += amount + 1;
  }

  void work_on_host(Variable& written, Variable& read, int device) {
    const int choice = below(6);
    if (choice == 0) return add_in_a_set(written, host);
    Dependences d = writing(written, &read);
    unsigned *a = written.array.cells, *b = read.array.cells;
    const int n = written.array.size, m = read.array.size;
    const unsigned salt = below(1000);
    const bool offloads = salt > 1000, is_deferred = choice != 3;
    if (choice == 1) {
#pragma omp taskwait depend(in : a[0])
      return expect_on_host(written);
    }
    if (choice == 2) {
      OMP(target map(tofrom : a [0:n]) map(to : b [0:m]) nowait if (offloads) DEPEND)
      a[0] = a[n - 1] = mix(a[0], b[m - 1], salt + 1 + ON_DEVICE);
    } else if (choice == 4) {
#pragma omp target map(tofrom : a[0 : n]) map(to : b[0 : m]) device(device) depend(inout : a[0]) \
    depend(in : b[0])
      a[0] = a[n - 1] = mix(a[0], b[m - 1], salt + ON_DEVICE);
    } else if (is_deferred) {
      OMP(task DEPEND)
      a[0] = a[n - 1] = mix(a[0], b[m - 1], salt + 1);
    } else {
#pragma omp task if (0) depend(inout : a[0]) depend(in : b[0])
      a[0] = a[n - 1] = mix(a[0], b[m - 1], salt + 1);
    }
    const int place = choice == 4 ? device : host;
    written.seen_from(place) = mix(written.seen_from(place), read.seen_from(place), salt + 1);
  }

  void add_task() {
    const int first = below(variables_.size());
    Variable& written = variables_[first];
    Variable& read = variables_[(first + 1 + below(variables_.size() - 1)) % variables_.size()];
    const int device = spreads_ ? below(device_count) : 0;
    const int choice = below(12 + host_share_);
    if (choice < 4) return move_data(written, device);
    if (choice < 10) return compute_on_device(written, read, device);
    if (choice < 12) return add_in_a_set(written, device);
    work_on_host(written, read, device);
  }

  const unsigned seed_;
  std::mt19937 random_;
  std::array<Variable, 4> variables_;
  std::vector<omp_depend_t> made_objects_;
  int host_share_ = 0;
  bool spreads_ = false;
};

// Made outside any team, by one thread of a team, by an explicit task, or by each thread.
void run_graph(unsigned seed) {
  const unsigned maker = seed % 4;
  if (maker == 0) return Graph(seed).run();
#pragma omp parallel num_threads(2 + seed / 4 % 2)
  if (maker == 3) {
    Graph(seed + (omp_get_thread_num() << 28)).run();
  } else if (omp_get_thread_num() == 0) {
#pragma omp task if (maker == 2)
    Graph(seed).run();
  }
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3 && omp_get_num_devices() >= device_count);
  const unsigned first = atoi(argv[1]);
  for (unsigned seed = first; seed < first + atoi(argv[2]); ++seed) run_graph(seed);
  return pass();
}
