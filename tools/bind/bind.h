// baton run --bind: gives this rank one GPU.
#pragma once

#include "tools/system/process.h"

namespace baton::tools {

// Hides every GPU but the chosen one from the program, through the vendor's own variable, so that
// a program which picks its device by rank gets it too. Chooses among those that are visible now.
Result<> bind_to_gpu(Invocation& invocation, bool simulate);

}  // namespace baton::tools
