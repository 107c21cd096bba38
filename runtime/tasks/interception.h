// Baton's side of libbaton-tasks.so: it takes target tasks over from libomp, and keeps track of the
// host tasks that they depend on. Without that library nothing here is called, and libomp runs each
// nowait construct once all that it depends on have completed.
#pragma once

#include "runtime/tasks/target_task.h"

namespace baton::tasks {

// Does nothing if the library is not in front of libomp, or BATON_TASKS is off.
void connect();

// For a handle that libomp polls. False if it is not a stand-in's.
bool poll_stand_in(void** handle);

}  // namespace baton::tasks
