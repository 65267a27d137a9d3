#include "watch/exception.h"

#include "base/text.h"
#include "core/lock.h"
#include "core/side_stack.h"
#include "stacks/python/api.h"
#include "stacks/python/objects.h"
#include "system/storage.h"
#include "trace/writer.h"
#include "watch/ending.h"
#include "watch/traceback.h"

#include <stdatomic.h>
#include <string.h>

/* A chain may be a loop. */
#define CHAIN_LIMIT 64
/* A process that goes on after all, as under `python -i`, must not fill its trace. */
#define RECORD_LIMIT 8

static struct exception_evidence evidence;
static atomic_bool is_recorded;
static int record_count;

void *exception_before(void *exception, bool *is_cause)
{
    void *cause = python_api.PyException_GetCause(exception);
    void *before = cause ? cause : python_api.PyException_GetContext(exception);
    *is_cause = cause;
    /* The later exception keeps it alive. */
    python_api.Py_DecRef(before);
    return python_is(before, *python_api.PyExc_BaseException) ? before : NULL;
}

static void read_type(void *exception, struct exception *into)
{
    char module[sizeof(into->type)];
    char name[sizeof(into->type)];
    void *type = python_api.PyObject_Type(exception);
    python_take_text(python_api.PyObject_GetAttrString(type, "__module__"), module, sizeof(module));
    python_take_text(python_follow(type, "__qualname__"), name, sizeof(name));
    bool is_plain = !module[0] || strcmp(module, "builtins") == 0 ||
                    strcmp(module, "__main__") == 0 || strcmp(module, "__mp_main__") == 0 ||
                    strlen(module) + 1 + strlen(name) >= sizeof(into->type);
    TEXT_SET(into->type, "%s%s%s", is_plain ? "" : module, is_plain ? "" : ".", name);
}

/* Whether str() and repr() of it are Python's own. */
static bool is_plain(void *object)
{
    void *type = python_api.PyObject_Type(object);
    python_api.Py_DecRef(type);
    return type == python_api.PyUnicode_Type || type == python_api.PyLong_Type ||
           type == python_api.PyFloat_Type || type == python_api.PyBytes_Type ||
           object == python_api.none;
}

static bool has_plain_attribute(void *exception, const char *name)
{
    void *value = python_get(exception, name);
    bool is_safe = !value || is_plain(value);
    python_api.Py_DecRef(value);
    return is_safe;
}

/* Whether str() would run none of the program's code. */
static bool has_plain_text(void *exception, void *arguments)
{
    void *method = python_get(exception, "__str__");
    /* Of Python's objects, only a slot's wrapper has this. */
    void *owner = python_follow(method, "__objclass__");
    char module[16];
    python_take_text(owner ? python_api.PyObject_GetAttrString(owner, "__module__") : NULL, module,
                     sizeof(module));
    python_api.Py_DecRef(owner);
    bool is_safe = strcmp(module, "builtins") == 0 && has_plain_attribute(exception, "filename") &&
                   has_plain_attribute(exception, "filename2");
    for (ssize_t i = 0; is_safe && i < python_api.PyTuple_Size(arguments); i++)
        is_safe = is_plain(python_api.PyTuple_GetItem(arguments, i));
    return is_safe;
}

/* As TensorFlow's errors keep theirs. Not by getattr(), which would run a property. */
static void *stored_message(void *exception)
{
    static const char *const names[] = {"_message", "message", "msg"};
    void *attributes = python_get(exception, "__dict__");
    void *message = NULL;
    for (size_t i = 0; attributes && !message && i < COUNT_OF(names); i++)
        message = python_encode(python_api.PyDict_GetItemString(attributes, names[i]));
    python_api.Py_DecRef(attributes);
    return message;
}

/* As bytes, or NULL. Failing str(), it is an attribute, or the first argument that is a string. */
static void *message_of(void *exception)
{
    void *arguments = python_get(exception, "args");
    void *message = NULL;
    ssize_t count = arguments ? python_api.PyTuple_Size(arguments) : 0;
    python_api.PyErr_Clear();
    if (count > 0 && has_plain_text(exception, arguments)) {
        void *text = python_api.PyObject_Str(exception);
        message = python_encode(text);
        python_api.Py_DecRef(text);
    }
    message = message ? message : stored_message(exception);
    for (ssize_t i = 0; !message && i < count; i++)
        message = python_encode(python_api.PyTuple_GetItem(arguments, i));
    python_api.Py_DecRef(arguments);
    return message;
}

static void read_traceback(void *exception, struct traceback *traceback)
{
    for (void *entry = python_api.PyException_GetTraceback(exception); entry;
         entry = python_follow(entry, "tb_next")) {
        struct python_line_record line = {.line =
                                              python_take_number(python_get(entry, "tb_lineno"))};
        void *code = python_follow(python_get(entry, "tb_frame"), "f_code");
        python_take_text(python_get(code, "co_filename"), line.file, sizeof(line.file));
        python_take_text(python_follow(code, "co_name"), line.function, sizeof(line.function));
        if (line.file[0])
            traceback_add(traceback, &line);
    }
}

struct reading {
    struct exception *into;
    const char *message;
    struct traceback traceback;
};

static void finish_reading(void *argument)
{
    struct reading *reading = argument;
    struct exception *into = reading->into;
    ending_ensure_trace();
    traceback_read_message(&reading->traceback, reading->message, into->message,
                           sizeof(into->message));
    traceback_describe(&reading->traceback, &into->site);
}

static void read_exception(void *exception, bool is_cause)
{
    struct exception *into = &evidence.chain[evidence.chain_count++];
    struct reading reading = {.into = into};
    fields_clear(site_fields, &into->site);
    into->message[0] = '\0';
    into->is_cause = is_cause;
    read_type(exception, into);
    read_traceback(exception, &reading.traceback);
    void *message = message_of(exception);
    reading.message = message ? python_api.PyBytes_AsString(message) : "";
    /* Python itself must stay on its thread's stack, whose bounds it checks. */
    side_stack_run(finish_reading, &reading);
    python_api.Py_DecRef(message);
}

static void write_evidence(void *unused)
{
    (void)unused;
    gather_storage_of_exception(&evidence);
    lock_acquire();
    evidence.time_ns = trace_now_ns();
    trace_write_record(CUWHY_RECORD_EXCEPTION, &evidence);
    lock_release();
}

void exception_record(void *exception, enum exception_end end)
{
    if (record_count++ >= RECORD_LIMIT)
        return;
    is_recorded = false;
    fields_clear(exception_fields, &evidence);
    evidence.end = end;
    evidence.chain_count = 0;
    bool is_cause = false;
    for (int depth = 1; exception; depth++) {
        bool next_is_cause;
        void *next = depth < CHAIN_LIMIT ? exception_before(exception, &next_is_cause) : NULL;
        if (depth < (int)COUNT_OF(evidence.chain) || !next)
            read_exception(exception, is_cause);
        exception = next;
        is_cause = next && next_is_cause;
    }
    side_stack_run(write_evidence, NULL);
    is_recorded = true;
}

bool exception_is_uncaught(void *exception)
{
    char name[32];
    void *frame = python_follow(python_api.PyException_GetTraceback(exception), "tb_frame");
    void *caller = python_get(frame, "f_back");
    python_api.Py_DecRef(caller);
    python_take_text(python_follow(python_follow(frame, "f_code"), "co_name"), name, sizeof(name));
    return !caller && (strcmp(name, "<module>") == 0 || strcmp(name, "_run_module_as_main") == 0);
}

const struct exception_evidence *exception_last(void)
{
    return is_recorded ? &evidence : NULL;
}

void exception_reset_in_child(void)
{
    is_recorded = false;
    record_count = 0;
}
