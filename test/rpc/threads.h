// Tells whether the runtime has started an RPC server.
#pragma once

#include <glob.h>
#include <stdio.h>
#include <string.h>

static inline int count_server_threads(void) {
  glob_t names;
  int count = 0;
  if (glob("/proc/self/task/*/comm", 0, NULL, &names) != 0) return -1;
  for (size_t i = 0; i < names.gl_pathc; ++i) {
    char name[32] = "";
    FILE* file = fopen(names.gl_pathv[i], "r");
    if (file == NULL) continue;
    count += fgets(name, sizeof name, file) != NULL && strcmp(name, "baton-rpc\n") == 0;
    fclose(file);
  }
  globfree(&names);
  return count;
}
