// What every construct's entry point comes down to.
#pragma once

#include "runtime/clauses/construct_call.h"

namespace baton {

// False if the construct is for the host, so that the program is to run a region itself.
bool run_construct(std::int64_t device_number, const ConstructCall& call);

// For a nowait construct that has left this handle with libomp. Sets it to null once that is done.
void poll_construct(void** handle);

}  // namespace baton
