// Lets one program hold many cases, since linking for a GPU is slow. `program NAME` runs one case,
// and `program --list` prints a line "name|variables|error" for each run that the program asks for.
#pragma once

#include <string.h>

#include "test/programs/check.h"

#define CASE(name) DEFINE_CASE(name, "", "")

// Runs with these variables, separated by spaces. A semicolon starts another run.
#define CASE_WITH(name, variables) DEFINE_CASE(name, variables, "")

// The runtime must end the program, with a message that contains this text.
#define CASE_FAILS(name, error) DEFINE_CASE(name, "", error)

#define DEFINE_CASE(name, variables, error)                    \
  static void name(void);                                      \
  __attribute__((constructor)) static void add_##name(void) {  \
    const struct Case added = {#name, name, variables, error}; \
    cases[case_count++] = added;                               \
  }                                                            \
  static void name(void)

static struct Case {
  const char* name;
  void (*run)(void);
  const char* variables;
  const char* error;
} cases[64];
static int case_count;

static inline void skip(const char* reason) {
  printf("SKIP: %s\n", reason);
  fflush(NULL);
  _Exit(77);
}

static inline int plugin_is(const char* name) {
  const char* plugin = getenv("LIBOMPTARGET_PLUGIN");
  return plugin != NULL && strcmp(plugin, name) == 0;
}

static inline void list_runs(const struct Case* listed) {
  const char* variables = listed->variables;
  do {
    const int length = strcspn(variables, ";");
    printf("%s|%.*s|%s\n", listed->name, length, variables, listed->error);
    variables += length;
  } while (*variables++ != '\0');
}

int main(int argc, char** argv) {
  ALIGN_STACK_TO_A_PAGE();
  const char* wanted = argc == 2 ? argv[1] : "";
  if (strcmp(wanted, "--list") == 0) {
    for (int i = 0; i < case_count; ++i) list_runs(&cases[i]);
    return 0;
  }
  for (int i = 0; i < case_count; ++i) {
    if (strcmp(wanted, cases[i].name) != 0) continue;
    cases[i].run();
    return pass();
  }
  fprintf(stderr, "usage: %s CASE | --list\n", argv[0]);
  return 2;
}
