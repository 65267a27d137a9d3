#include "watch/crash.h"

#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "incident/work.h"
#include "ledger/counted.h"
#include "stacks/stacks.h"
#include "system/secrets.h"
#include "system/storage.h"
#include "trace/writer.h"
#include "track/collectives.h"
#include "watch/ending.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct signal_evidence evidence;
static struct stack stack;
static bool is_walked;

static void write_evidence(void)
{
    lock_acquire();
    trace_write_record(CUWHY_RECORD_SIGNAL, &evidence);
    lock_release();
}

static void name_sender(pid_t pid)
{
    char path[40];
    evidence.sender_pid = pid;
    TEXT_SET(path, "/proc/%d/comm", pid);
    sys_read_file(path, evidence.sender_name, sizeof(evidence.sender_name));
    evidence.sender_name[strcspn(evidence.sender_name, "\n")] = '\0';
}

/* This much is written first, in case that a later step never ends. */
static void tell_signal(const struct crash *crash)
{
    const siginfo_t *info = crash->info;
    fields_clear(signal_fields, &evidence);
    evidence.number = crash->number;
    evidence.tid = syscall(SYS_gettid);
    prctl(PR_GET_NAME, evidence.thread_name);
    if (info->si_code > 0)
        evidence.code = info->si_code;
    if (info->si_code > 0 && info->si_code != SI_KERNEL && !crash->is_stop)
        evidence.address = (int64_t)(uintptr_t)info->si_addr;
    bool is_sent =
        info->si_code == SI_USER || info->si_code == SI_TKILL || info->si_code == SI_QUEUE;
    /* Another thread's handler may have passed it on, for a sender that is now lost. */
    if (is_sent && !(crash->is_elsewhere && info->si_pid == getpid()))
        name_sender(info->si_pid);
    ending_ensure_trace();
    evidence.time_ns = trace_now_ns();
    write_evidence();
}

/* The other ranks may be waiting for this one. */
static void tell_collectives(const struct crash *crash)
{
    (void)crash;
    lock_acquire();
    collectives_write_all();
    lock_release();
}

static void tell_counts(const struct crash *crash)
{
    (void)crash;
    lock_acquire();
    counted_enter_all();
    lock_release();
}

static void walk(const struct crash *crash)
{
    stacks_capture(&stack, crash->instruction);
    is_walked = true;
}

/* The unwinder crashes on a smashed stack, or after a jump to nowhere. Python's frames may be
 * whole. */
static void walk_python_alone(const struct crash *crash)
{
    if (is_walked)
        return;
    size_t depth = stack.depth;
    stack.hash = hash_mix(0, crash->instruction) | 1;
    stack.depth = 1;
    stacks_add_python(&stack);
    stack.depth = depth;
    is_walked = true;
}

/* A handler such as faulthandler's sets the default and raises its signal again. Then the place
 * that matters is the one that it had interrupted, and the true sender is lost. */
static bool skip_programs_handler(const struct crash *crash)
{
    if (!crash->is_passed_on || evidence.sender_pid != getpid())
        return false;
    for (size_t i = 1; i + 1 < stack.depth; i++) {
        if (stack.frames[i] != crash->trampoline)
            continue;
        stack.depth -= i + 1;
        memmove(stack.frames, stack.frames + i + 1, stack.depth * sizeof(*stack.frames));
        if (crash->number != SIGABRT) {
            evidence.sender_pid = UNKNOWN;
            evidence.sender_name[0] = '\0';
        }
        return true;
    }
    return false;
}

static void tell_stack(const struct crash *crash)
{
    if (crash->is_elsewhere)
        return;
    if (!is_walked) {
        stack.python.depth = stack.python.own_line = 0;
        stack.depth = max_of((int64_t)stack.depth, 1);
    }
    /* Readers take each frame for a return address, and look at the byte before it. */
    if (skip_programs_handler(crash) || crash->is_interrupted)
        stack.frames[0]++;
    uint32_t id = stacks_intern(&stack);
    lock_acquire();
    stacks_describe(id, &evidence.site);
    stacks_describe_line(&stack, &evidence.site);
    lock_release();
    write_evidence();
}

/* The objects of the Itanium C++ ABI, as libstdc++ has them. */
struct type_info {
    const struct {
        void *destructors[2];
        void *is_pointer;
        void *is_function;
        bool (*catches)(const struct type_info *, const struct type_info *thrown, void **object,
                        unsigned outer);
    } * methods;
    const char *name;
};

struct standard_exception {
    const struct {
        void *destructors[2];
        const char *(*what)(const struct standard_exception *);
    } * methods;
};

/* A std::exception_ptr is returned in memory, as a struct of this size is. */
struct exception_pointer {
    void *object;
    void *padding[2];
};

/* Only if the stack passes through it. Otherwise no exception is the cause, and asking could call
 * malloc, for the runtime's thread-local data, when it is malloc that has aborted. */
static bool find_cxx_runtime(struct module *module)
{
    for (size_t i = 0; i < stack.depth; i++) {
        if (modules_find_address(stack.frames[i], module) &&
            module_symbol(module, "_ZN9__gnu_cxx27__verbose_terminate_handlerEv", NULL))
            return true;
    }
    return false;
}

static void tell_cxx_exception(const struct crash *crash)
{
    struct module runtime;
    if (crash->number != SIGABRT || crash->is_elsewhere || evidence.sender_pid != getpid() ||
        !find_cxx_runtime(&runtime))
        return;
    const struct type_info *(*current_type)(void) =
        module_symbol(&runtime, "__cxa_current_exception_type", NULL);
    struct exception_pointer (*current)(void) =
        module_symbol(&runtime, "_ZSt17current_exceptionv", NULL);
    const struct type_info *base = module_symbol(&runtime, "_ZTISt9exception", NULL);
    const struct type_info *type = current_type && current && base ? current_type() : NULL;
    if (!type)
        return;
    TEXT_COPY(evidence.thrown.type, type->name + (type->name[0] == '*'));
    write_evidence();
    void *object = current().object;
    if (!object || !base->methods->catches(base, type, &object, 1))
        return;
    const struct standard_exception *exception = object;
    const char *what = exception->methods->what(exception);
    for (const char *line = what; line; line = text_next_line(line))
        secrets_append_line(line, MESSAGE_BREAK, evidence.thrown.message,
                            sizeof(evidence.thrown.message));
    write_evidence();
}

static void tell_storage(const struct crash *crash)
{
    (void)crash;
    gather_storage_of_signal(&evidence);
    write_evidence();
}

static void tell_place_of_abort(const struct crash *crash)
{
    if (crash->number == SIGABRT && !crash->is_elsewhere)
        work_note_abort(&stack, &evidence.site);
}

static void tell_user(const struct crash *crash)
{
    (void)crash;
    ending_tell_signal(&evidence);
}

crash_step *const crash_steps[] = {
    tell_signal, tell_collectives,   walk,         walk_python_alone,
    tell_stack,  tell_cxx_exception, tell_storage, tell_place_of_abort,
    tell_counts, tell_user,          NULL};
