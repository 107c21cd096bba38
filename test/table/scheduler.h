// Runs a few threads in every order that they can take.
//
// The threads are coroutines. One runs until its next step: taking the table's lock, waking from a
// wait, or whatever else calls `step`. There the scheduler picks who goes on. It repeats the whole
// run until it has tried every sequence of picks. A wait ends only when it is notified, so a lost
// wake-up shows as a deadlock.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace baton::test::scheduler {

using Thread = std::function<void()>;

struct Exploration {
  std::size_t runs = 0;
  std::string fault;  // The first, with the order of the threads' steps. Empty if there was none.
};

// `trial` sets things up, calls `run_together` once, and checks the outcome.
Exploration explore(const std::function<void()>& trial);

// False after a deadlock. The threads' objects must then not be used again. Threads with the same
// role are interchangeable, so only those orders are tried in which they take their first steps in
// turn. By default each has a role of its own.
bool run_together(const std::vector<Thread>& threads, const std::vector<const void*>& roles = {});

void step();
void step_when(const std::function<bool()>& is_ready);

bool is_table_locked();

// Ends the exploration after this run, unless the condition holds.
void expect(bool condition, const char* what_is_wrong);

}  // namespace baton::test::scheduler
