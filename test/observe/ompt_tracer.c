// An OMPT tool that traces devices. It prints a line for each callback and for each record, in the
// same words, so that a test can pair them; a record's line ends with its times. It ends the
// program if the runtime breaks a rule that profilers rely on.
//
// TOOL_STYLE copies the ways of a profiler:
//   scorep      EMI callbacks and records; a construct's identifier is memory, freed at its last
//   record hpctoolkit  EMI callbacks; enables every type at once tau         plain callbacks and
//   records; passes no device; flushes and stops as a device ends
// TOOL_BUFFER is the size of its buffers. TOOL_SCRIPT has a letter for what it does as each
// construct begins: pause, resume, flush, stop, begin again, or '.' for nothing.
#include <inttypes.h>
#include <omp-tools.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double omp_get_wtime(void);

enum { max_devices = 8, is_live = 0x600d };

static const char* style;
static ompt_device_t* handles[max_devices];
static atomic_int buffers_out, buffers_being_read, constructs_begun;
static atomic_uint_fast64_t last_id;

static ompt_set_trace_ompt_t set_trace;
static ompt_start_trace_t start_trace;
static ompt_pause_trace_t pause_trace;
static ompt_flush_trace_t flush_trace;
static ompt_stop_trace_t stop_trace;
static ompt_advance_buffer_cursor_t advance;
static ompt_get_record_ompt_t get_record;
static ompt_get_record_type_t get_type;
static ompt_get_device_time_t get_time;
static ompt_translate_time_t translate;

#define REQUIRE(condition) ((condition) ? (void)0 : refuse(#condition))

static void refuse(const char* condition) {
  fprintf(stderr, "the tool requires that %s\n", condition);
  _Exit(3);
}

static int is(const char* name) { return strcmp(style, name) == 0; }
static ompt_device_t* handle_of(int device) { return is("tau") ? NULL : handles[device]; }

// It is only marked as freed, so that a later use shows.
struct Construct {
  int mark;
};

static void require_live(ompt_id_t target) {
  if (is("scorep") && target != 0) REQUIRE(((struct Construct*)target)->mark == is_live);
}

#define TARGET_LINE "target %" PRIu64 " endpoint=%d kind=%d device=%d caller=%p"
#define DATA_LINE "data %" PRIu64 " op=%" PRIu64 " kind=%d from=%d:%p to=%d:%p bytes=%zu caller=%p"
#define SUBMIT_LINE "submit %" PRIu64 " op=%" PRIu64 " teams=%u"
#define TIMES " | type=%d start=%" PRIu64 " end=%" PRIu64

static void print_record(int device, const ompt_record_ompt_t* record) {
  REQUIRE(record->thread_id != 0);
  require_live(record->target_id);
  if (record->type == ompt_callback_target || record->type == ompt_callback_target_emi) {
    const ompt_record_target_t* it = &record->record.target;
    REQUIRE(it->target_id == record->target_id && it->device_num == device);
    printf("record " TARGET_LINE TIMES "\n", it->target_id, it->endpoint, it->kind, it->device_num,
           it->codeptr_ra, record->type, record->time, record->time);
    if (is("scorep") && it->endpoint == ompt_scope_end)
      ((struct Construct*)it->target_id)->mark = 0;
  } else if (record->type == ompt_callback_target_data_op ||
             record->type == ompt_callback_target_data_op_emi) {
    const ompt_record_target_data_op_t* it = &record->record.target_data_op;
    printf("record " DATA_LINE TIMES "\n", record->target_id, it->host_op_id, it->optype,
           it->src_device_num, it->src_addr, it->dest_device_num, it->dest_addr, it->bytes,
           it->codeptr_ra, record->type, record->time, it->end_time);
  } else {
    const ompt_record_target_kernel_t* it = &record->record.target_kernel;
    printf("record " SUBMIT_LINE TIMES " granted=%u\n", record->target_id, it->host_op_id,
           it->requested_num_teams, record->type, record->time, it->end_time,
           it->granted_num_teams);
  }
  REQUIRE(record->time <= get_time(handle_of(device)));
}

static void lend_buffer(int device, ompt_buffer_t** buffer, size_t* size) {
  *size = getenv("TOOL_BUFFER") ? atol(getenv("TOOL_BUFFER")) : 1 << 20;
  *buffer = *size > 0 ? malloc(*size) : NULL;
  if (*buffer) ++buffers_out;
}

static void take_buffer(int device, ompt_buffer_t* buffer, size_t size, ompt_buffer_cursor_t cursor,
                        int is_owned) {
  REQUIRE(buffers_being_read++ == 0);
  for (int more = size > 0; more;
       more = advance(handle_of(device), buffer, size, cursor, &cursor)) {
    REQUIRE(get_type(buffer, cursor) == ompt_record_ompt);
    print_record(device, get_record(buffer, cursor));
  }
  printf("buffer %zu\n", size);
  --buffers_being_read;
  REQUIRE(is_owned);
  free(buffer);
  --buffers_out;
}

static void check_clocks(ompt_device_t* device) {
  translate(device, 0);
  const double before = omp_get_wtime();
  const ompt_device_time_t time = get_time(device);
  const double after = omp_get_wtime(), tolerance = 1e-3;
  REQUIRE(before - tolerance < translate(device, time));
  REQUIRE(translate(device, time) < after + tolerance);
  const double second = translate(device, time + 1000000000) - translate(device, time);
  REQUIRE(0.999 < second && second < 1.001);
}

static void on_initialize(int device, const char* type, ompt_device_t* handle,
                          ompt_function_lookup_t lookup, const char* documentation) {
  REQUIRE(device < max_devices && handle && !handles[device]);
  handles[device] = handle;
  if (!translate) {
    REQUIRE(set_trace = (ompt_set_trace_ompt_t)lookup("ompt_set_trace_ompt"));
    REQUIRE(start_trace = (ompt_start_trace_t)lookup("ompt_start_trace"));
    REQUIRE(pause_trace = (ompt_pause_trace_t)lookup("ompt_pause_trace"));
    REQUIRE(flush_trace = (ompt_flush_trace_t)lookup("ompt_flush_trace"));
    REQUIRE(stop_trace = (ompt_stop_trace_t)lookup("ompt_stop_trace"));
    REQUIRE(advance = (ompt_advance_buffer_cursor_t)lookup("ompt_advance_buffer_cursor"));
    REQUIRE(get_record = (ompt_get_record_ompt_t)lookup("ompt_get_record_ompt"));
    REQUIRE(get_type = (ompt_get_record_type_t)lookup("ompt_get_record_type"));
    REQUIRE(get_time = (ompt_get_device_time_t)lookup("ompt_get_device_time"));
    REQUIRE(translate = (ompt_translate_time_t)lookup("ompt_translate_time"));
  }
  REQUIRE(((ompt_get_device_num_procs_t)lookup("ompt_get_device_num_procs"))(handle) > 0);
  REQUIRE(!lookup("ompt_no_such_thing"));
  REQUIRE(!start_trace(&device, lend_buffer, take_buffer) && !start_trace(handle, NULL, NULL));
  REQUIRE(set_trace(handle, 1, ompt_callback_parallel_begin) == ompt_set_never);
  REQUIRE(set_trace(handle, 1, 1000) == ompt_set_never);

  ompt_device_t* const named = handle_of(device);
  if (is("hpctoolkit")) REQUIRE(set_trace(named, 1, 0) == ompt_set_always);
  for (unsigned i = 0; i < 3 && !is("hpctoolkit"); ++i) {
    const unsigned first = is("tau") ? ompt_callback_target : ompt_callback_target_emi;
    REQUIRE(set_trace(named, 1, first + i) == ompt_set_always);
  }
  if (getenv("TOOL_DISABLES")) set_trace(named, 0, atoi(getenv("TOOL_DISABLES")));
  REQUIRE(start_trace(named, lend_buffer, take_buffer));
}

static void on_finalize(int device) {
  if (is("tau")) REQUIRE(flush_trace(NULL) && stop_trace(NULL));
  REQUIRE(buffers_out == 0);
  check_clocks(handle_of(device));
  printf("finalize %d\n", device);
}

static void follow_script(int device) {
  const char* script = getenv("TOOL_SCRIPT");
  const size_t step = constructs_begun++;
  if (!script || step >= strlen(script)) return;
  ompt_device_t* const handle = handle_of(device);
  if (script[step] == 'p' || script[step] == 'r') REQUIRE(pause_trace(handle, script[step] == 'p'));
  if (script[step] == 'f') REQUIRE(flush_trace(handle) && buffers_out == 0);
  if (script[step] == 's') REQUIRE(stop_trace(handle) && buffers_out == 0);
  if (script[step] == 'b') REQUIRE(start_trace(handle, lend_buffer, take_buffer));
}

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device,
                      ompt_data_t* task, ompt_id_t target, const void* caller) {
  REQUIRE(caller);
  require_live(target);
  if (endpoint == ompt_scope_begin) follow_script(device);
  printf("call " TARGET_LINE "\n", target, endpoint, kind, device, caller);
}

static void on_data(ompt_id_t target, ompt_id_t operation, ompt_target_data_op_t kind, void* from,
                    int from_device, void* to, int to_device, size_t bytes, const void* caller) {
  REQUIRE(caller && operation != 0);
  printf("call " DATA_LINE "\n", target, operation, kind, from_device, from, to_device, to, bytes,
         caller);
}

static void on_submit(ompt_id_t target, ompt_id_t operation, unsigned teams) {
  printf("call " SUBMIT_LINE "\n", target, operation, teams);
}

static void on_target_emi(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device,
                          ompt_data_t* task, ompt_data_t* target_task, ompt_data_t* target,
                          const void* caller) {
  if (endpoint == ompt_scope_begin && is("scorep")) {
    struct Construct* construct = malloc(sizeof *construct);
    construct->mark = is_live;
    target->ptr = construct;
  } else if (endpoint == ompt_scope_begin) {
    target->value = ++last_id;
  }
  on_target(kind, endpoint, device, task, target->value, caller);
}

static void on_data_emi(ompt_scope_endpoint_t endpoint, ompt_data_t* target_task,
                        ompt_data_t* target, ompt_id_t* operation, ompt_target_data_op_t kind,
                        void* from, int from_device, void* to, int to_device, size_t bytes,
                        const void* caller) {
  if (endpoint == ompt_scope_begin) *operation = ++last_id;
  if (endpoint == ompt_scope_end)
    on_data(target->value, *operation, kind, from, from_device, to, to_device, bytes, caller);
}

static void on_submit_emi(ompt_scope_endpoint_t endpoint, ompt_data_t* target, ompt_id_t* operation,
                          unsigned teams) {
  if (endpoint == ompt_scope_begin) *operation = ++last_id;
  if (endpoint == ompt_scope_end) on_submit(target->value, *operation, teams);
}

static int initialize(ompt_function_lookup_t lookup, int initial_device, ompt_data_t* data) {
  REQUIRE(style = getenv("TOOL_STYLE"));
  setvbuf(stdout, NULL, _IOLBF, 0);  // Or a forked child would print its parent's lines again.
  const ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  set(ompt_callback_device_initialize, (ompt_callback_t)on_initialize);
  set(ompt_callback_device_finalize, (ompt_callback_t)on_finalize);
  if (is("tau")) {
    set(ompt_callback_target, (ompt_callback_t)on_target);
    set(ompt_callback_target_data_op, (ompt_callback_t)on_data);
    set(ompt_callback_target_submit, (ompt_callback_t)on_submit);
  } else {
    set(ompt_callback_target_emi, (ompt_callback_t)on_target_emi);
    set(ompt_callback_target_data_op_emi, (ompt_callback_t)on_data_emi);
    set(ompt_callback_target_submit_emi, (ompt_callback_t)on_submit_emi);
  }
  return 1;
}

static void finalize(ompt_data_t* data) {}

ompt_start_tool_result_t* ompt_start_tool(unsigned version, const char* runtime) {
  static ompt_start_tool_result_t result = {initialize, finalize};
  return &result;
}
