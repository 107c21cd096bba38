#include "tools/system/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace baton::tools {

Result<TemporaryFolder> TemporaryFolder::create() {
  std::error_code error;
  std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  parent = error ? "/tmp" : std::filesystem::absolute(parent, error);
  std::string path = parent / "baton-XXXXXX";
  if (!mkdtemp(path.data()))
    return fail("cannot make a folder in {}: {}", parent.string(), std::strerror(errno));
  return TemporaryFolder(std::move(path));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace baton::tools
