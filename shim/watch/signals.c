#include "watch/signals.h"

#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/side_stack.h"
#include "trace/writer.h"
#include "watch/crash.h"

#include <setjmp.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BIT(number) (1U << (number))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE))
#define CRASHES (FAULTS | BIT(SIGABRT))
#define STOPS (BIT(SIGTERM) | BIT(SIGINT) | BIT(SIGHUP))
#define NUMBER_LIMIT 32

/* A step that takes longer waits for a lock that the crash has left held. */
#define STEP_NS (2 * SECOND_NS)
/* Only SIGKILL interrupts a write to a file server that is gone. */
#define LAST_RESORT_NS (20 * SECOND_NS)
#define REFAULT_NS (SECOND_NS / 2)
#define HANDLER_STACK_BYTES (2 * KIB)
#define SIGNAL_FRAME_BYTES 51 /* AT_MINSIGSTKSZ, which old headers lack */
#define NO_TIMER (-1)

static _Atomic(sigaction_function *) real_sigaction;
static atomic_uint watched;
static atomic_uintptr_t trampoline;
/* A child of vfork or of a bare clone has our handler, and no state of its own. */
static atomic_int watched_pid;
/* The flags and mask that the program last set with the default action. */
static struct sigaction defaults[NUMBER_LIMIT];
/* The thread that last did. A handler does so to pass its signal on. */
static atomic_int resetter_tids[NUMBER_LIMIT];
static atomic_int overdue_tid; /* it takes a signal that was meant for another thread */

static atomic_int dying_tid;
static sigjmp_buf *volatile escape; /* set while that thread takes a step */

static void handle(int number, siginfo_t *info, void *context);

static int own_tid(void)
{
    return (int)syscall(SYS_gettid);
}

static bool is_among(int number, unsigned set)
{
    return number > 0 && number < NUMBER_LIMIT && set & BIT(number);
}

static void set_handler(int number, int flags, struct sigaction *old)
{
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | flags};
    sigfillset(&action.sa_mask);
    atomic_load (&real_sigaction)(number, &action, old);
}

static void set_default(int number)
{
    atomic_load (&real_sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static bool is_ours(int number)
{
    struct sigaction now;
    return atomic_load(&real_sigaction)(number, NULL, &now) == 0 && now.sa_sigaction == handle;
}

static void stand_in(int number)
{
    sigaction_function *real = real_sigaction;
    struct sigaction old;
    if (real(number, NULL, &old) != 0 || old.sa_handler != SIG_DFL)
        return;
    defaults[number] = old;
    /* The program's alternate stack, if it has one, makes an overflow visible. The shim adds none,
     * as the program's own handlers would then move to it. */
    set_handler(number, SA_ONSTACK, &old);
    /* Another thread has just set an action of its own. */
    if (old.sa_handler != SIG_DFL)
        real(number, &old, NULL);
}

/* The kernel drops a signal for a container's first process, unless that has a handler. */
static unsigned watchable(void)
{
    return getpid() == 1 ? FAULTS : CRASHES | STOPS;
}

/* Where handlers return to: glibc's code, or the kernel's. */
static uintptr_t find_trampoline(void)
{
#if defined(__x86_64__)
    for (int number = 1; number < NUMBER_LIMIT; number++) {
        struct sigaction now;
        if (atomic_load(&real_sigaction)(number, NULL, &now) == 0 && now.sa_sigaction == handle)
            return (uintptr_t)now.sa_restorer;
    }
#endif
    return (uintptr_t)modules_find_symbol("", "__kernel_rt_sigreturn");
}

void signals_watch(sigaction_function *real)
{
    real_sigaction = real;
    watched_pid = getpid();
    watched = watchable();
    for (int number = 1; number < NUMBER_LIMIT; number++) {
        if (is_among(number, watched))
            stand_in(number);
    }
    trampoline = find_trampoline();
}

void signals_reset_in_child(void)
{
    dying_tid = overdue_tid = 0;
    escape = NULL;
    if (!real_sigaction)
        return;
    watched_pid = getpid();
    unsigned dropped = atomic_exchange(&watched, watchable()) & ~watched;
    for (int number = 1; number < NUMBER_LIMIT; number++) {
        if (is_among(number, dropped) && is_ours(number))
            set_default(number);
    }
}

void signals_hide_action(int number, struct sigaction *action)
{
    if (action->sa_sigaction == handle && is_among(number, CRASHES | STOPS))
        *action = defaults[number];
}

sighandler_t signals_hide_handler(sighandler_t handler)
{
    return (uintptr_t)handler == (uintptr_t)handle ? SIG_DFL : handler;
}

/* A handler that sets the default goes on to raise its signal. If our frame then overflowed its
 * alternate stack, the process would die of SIGSEGV instead. */
static bool has_room_for_handler(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_ONSTACK))
        return true;
    int64_t frame_bytes = max_of((int64_t)getauxval(SIGNAL_FRAME_BYTES), 4 * KIB);
    return (char *)&stack - (char *)stack.ss_sp > frame_bytes + HANDLER_STACK_BYTES;
}

void signals_note_default(int number)
{
    int error = errno;
    if (is_among(number, watched) && !dying_tid && getpid() == watched_pid &&
        has_room_for_handler()) {
        resetter_tids[number] = own_tid();
        stand_in(number);
    }
    errno = error;
}

void signals_wait_if_dying(void)
{
    if (dying_tid && getpid() == watched_pid)
        sys_wait_while(&dying_tid, dying_tid, sys_now_ns() + LAST_RESORT_NS);
}

/* Sends `number` to this thread, again and again. By system calls, as timer_create() was in librt.
 */
static int start_timer(int number, int64_t period_ns)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number};
    event._sigev_un._tid = own_tid();
    struct timespec period = {period_ns / SECOND_NS, period_ns % SECOND_NS};
    int timer;
    if (syscall(SYS_timer_create, (long)CLOCK_MONOTONIC, &event, &timer) != 0)
        return NO_TIMER;
    syscall(SYS_timer_settime, (long)timer, 0L, &(struct itimerspec){period, period}, NULL);
    return timer;
}

/* The step is left if it crashes or is late. */
static void attempt(crash_step *step, const struct crash *crash)
{
    sigjmp_buf here;
    int timer = start_timer(SIGABRT, STEP_NS);
    if (timer == NO_TIMER)
        return;
    sigset_t crashes;
    sigemptyset(&crashes);
    for (int number = 1; number < NUMBER_LIMIT; number++) {
        if (is_among(number, CRASHES))
            sigaddset(&crashes, number);
    }
    if (!sigsetjmp(here, false)) {
        escape = &here;
        sigprocmask(SIG_UNBLOCK, &crashes, NULL);
        step(crash);
    }
    /* If the timer has fired meanwhile, its signal must not stay pending. */
    syscall(SYS_timer_delete, (long)timer);
    sigprocmask(SIG_UNBLOCK, &crashes, NULL);
    sigprocmask(SIG_BLOCK, &crashes, NULL);
    escape = NULL;
}

static void take_steps(void *crash)
{
    /* A fault of ours must not reach a handler of the program's. Nor may it start again at the top
     * of the alternate stack, where the first signal's frame lies. */
    for (int number = 1; number < NUMBER_LIMIT; number++) {
        if (is_among(number, CRASHES))
            set_handler(number, 0, NULL);
    }
    int last_resort = start_timer(SIGKILL, LAST_RESORT_NS);
    /* What the lock guards may be half changed, if the signal or a step has left it held. */
    for (crash_step *const *step = crash_steps; *step && !lock_is_held_here(); step++)
        attempt(*step, crash);
    /* It would cut a core dump short. */
    syscall(SYS_timer_delete, (long)last_resort);
}

/* With all signals blocked. The process must end after this, as its handlers are gone. */
static void record(struct crash *crash)
{
    int tid = own_tid();
    int first = 0;
    if (getpid() != watched_pid)
        return;
    if (!atomic_compare_exchange_strong(&dying_tid, &first, tid)) {
        if (first != tid)
            signals_wait_if_dying();
        return;
    }
    /* Pools of workers are stopped all the time, and those that never used CUDA get no trace for
     * it. */
    if (crash->is_stop && !trace_path())
        return;
    crash->is_passed_on = resetter_tids[crash->number] == tid;
    side_stack_run_anew(take_steps, crash);
}

/* A fault is simply run again, so that the kernel logs it and the core has all its details. Should
 * it not recur, the timer ends the process. */
static bool will_recur(int number, const siginfo_t *info)
{
    return is_among(number, FAULTS) && info->si_code > 0 &&
           !(number == SIGBUS && info->si_code == BUS_MCEERR_AO) &&
           start_timer(number, REFAULT_NS) != NO_TIMER;
}

static uintptr_t instruction_of(const ucontext_t *context)
{
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_RIP];
#else
    return context->uc_mcontext.pc;
#endif
}

static void handle(int number, siginfo_t *info, void *context)
{
    if (escape && dying_tid == own_tid())
        siglongjmp(*escape, 1);
    if (getpid() == 1 && info->si_code <= 0)
        return;
    /* signals_note_kill() has seen to a kill() of its own that this thread could take. */
    bool is_own_kill = info->si_code == SI_USER && info->si_pid == getpid();
    record(&(struct crash){.number = number,
                           .info = info,
                           .instruction = instruction_of(context),
                           .trampoline = (uintptr_t)__builtin_return_address(0),
                           .is_interrupted = true,
                           .is_stop = is_among(number, STOPS),
                           .is_elsewhere = is_own_kill || overdue_tid == own_tid()});
    set_default(number);
    /* The signal comes again as this returns, in the place where it first came, and before any
     * other. The mask there may block it, if the thread was in sigsuspend() or ppoll(). */
    uint64_t all_others = ~(UINT64_C(1) << (number - 1));
    memcpy(&((ucontext_t *)context)->uc_sigmask, &all_others, sizeof(all_others));
    long pid = getpid();
    if (!will_recur(number, info) &&
        syscall(SYS_rt_tgsigqueueinfo, pid, (long)own_tid(), (long)number, info) != 0)
        syscall(SYS_tgkill, pid, (long)own_tid(), (long)number);
}

/* Without a handler, kill() would end the process before it returns. With one, the caller would run
 * on while another thread handles the signal. So it is recorded here, and the default is put back.
 */
void signals_note_kill(pid_t target, int number, uintptr_t caller)
{
    if (!is_among(number, watched) || getpid() == 1 ||
        (target != getpid() && target != 0 && (target == -1 || target != -getpgrp())) ||
        !is_ours(number))
        return;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    /* A blocked signal may be taken by sigwait(), unless a crash's handler is passing it on. */
    if (!sigismember(&before, number) ||
        (is_among(number, CRASHES) && resetter_tids[number] == own_tid())) {
        siginfo_t info = {.si_signo = number, .si_code = SI_USER};
        info.si_pid = getpid();
        record(&(struct crash){.number = number,
                               .info = &info,
                               .instruction = caller,
                               .trampoline = trampoline,
                               .is_stop = is_among(number, STOPS)});
        set_default(number);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* Those that the main thread does not block, if it sleeps where no handler can run. */
static unsigned kept_from_main_thread(void)
{
    static char status[4096];
    sys_read_file("/proc/self/status", status, sizeof(status));
    const char *blocked = strstr(status, "\nSigBlk:\t");
    if (!blocked || !strstr(status, "\nState:\tD"))
        return 0;
    return ~(unsigned)text_read_hex(blocked + strlen("\nSigBlk:\t")) << 1;
}

void signals_take_overdue(void)
{
    sigset_t set;
    if (!watched || sigpending(&set) != 0)
        return;
    for (int number = 1; number < NUMBER_LIMIT; number++) {
        if (!is_among(number, watched) || !sigismember(&set, number) || !is_ours(number) ||
            !is_among(number, kept_from_main_thread()))
            continue;
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        overdue_tid = own_tid();
        sigprocmask(SIG_UNBLOCK, &one, NULL);
        sigprocmask(SIG_BLOCK, &one, NULL);
    }
}
