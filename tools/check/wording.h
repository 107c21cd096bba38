// What each kind of finding says.
#pragma once

#include "tools/check/findings.h"

namespace baton::tools {

struct FindingWords {
  const char* kind;  // Its public name, which several of the runtime's kinds may share.
  std::string message;
  std::string fix;
  const char* related = "";  // What happened at the related place.
};

FindingWords words_for(const Finding& finding);

}  // namespace baton::tools
