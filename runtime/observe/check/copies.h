// What copies, unmapping and the end of the program say about the sections. Hold the Lock.
#pragma once

#include "runtime/observe/check/section.h"

namespace baton::observe::check {

struct CheckedCopy {
  const Place* place;
  Range device;
  std::uintptr_t host;  // 0 for a fill, and for a copy between devices.
  Subject subject;      // For storage that is no section's.
};

// False, with a finding, if the copy would run over the end of either side.
bool fits(const CheckedCopy& copy);

// Before an upload, and after a download.
void note_upload(const CheckedCopy& copy);
void note_download(const CheckedCopy& copy);

// Before its bytes go. The place is that of the construct that unmaps it.
void note_release(Section& section, const Place* place);

// For what is still mapped.
void note_exit();

}  // namespace baton::observe::check
