/* crashes HOW [HANDLER before|after]: starts CUDA, and ends by a signal, or survives one. It may
 * set a handler for SIGSEGV and SIGABRT before or after the start. */
#include "../harmless/work.h"

#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static int *volatile nowhere = (int *)0x10;
static struct sigaction previous[NSIG];
static sigjmp_buf recovery;
static pthread_barrier_t barrier;

static void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

static void fault(void)
{
    *nowhere = 1; /* faults */
}

/* ---- Handlers */

/* As Python's faulthandler does. */
static void reraise(int number)
{
    say("handled\n");
    sigaction(number, &previous[number], NULL);
    raise(number);
}

/* As glog does. */
static void rekill(int number)
{
    say("handled\n");
    signal(number, SIG_DFL);
    kill(getpid(), number);
}

static void step_aside(int number)
{
    say("handled\n");
    signal(number, SIG_DFL);
}

/* As a sanitizer does. */
static void leave(int number)
{
    say("handled\n");
    _exit(number);
}

/* As a JVM does. It would pass the signal on to an earlier handler. */
static void recover(int number)
{
    say(previous[number].sa_handler == SIG_DFL ? "recovered\n" : "chained\n");
    siglongjmp(recovery, 1);
}

static void set_handler(const char *name)
{
    static const struct {
        const char *name;
        void (*handler)(int);
        int flags;
    } handlers[] = {{"reraise", reraise, SA_NODEFER | SA_ONSTACK},
                    {"rekill", rekill, 0},
                    {"step_aside", step_aside, SA_ONSTACK},
                    {"leave", leave, 0},
                    {"recover", recover, 0}};
    static char stack[1 << 16];
    MUST(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL));
    for (size_t i = 0; i < COUNT(handlers); i++) {
        struct sigaction action = {.sa_handler = handlers[i].handler,
                                   .sa_flags = handlers[i].flags};
        if (strcmp(name, handlers[i].name) == 0) {
            MUST(sigaction(SIGSEGV, &action, &previous[SIGSEGV]));
            MUST(sigaction(SIGABRT, &action, &previous[SIGABRT]));
        }
    }
}

/* ---- Ways to end */

static void aborts(void)
{
    abort(); /* aborts */
}

static void bus(void)
{
    char *page = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0);
    *page = 1; /* is past the file's end */
}

static void jump(void)
{
    ((void (*)(void))nowhere)();
}

static int recurse(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[256] = {0};
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void overflow(void)
{
    recurse(0);
}

static void *fault_together(void *unused)
{
    pthread_barrier_wait(&barrier);
    fault();
    return unused;
}

static void crowd(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 8);
    for (int i = 1; i < 8; i++)
        MUST(pthread_create(&thread, NULL, fault_together, NULL));
    fault_together(NULL);
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* With a second thread, glibc holds the arena's lock as it aborts. */
static void in_malloc(void)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, idle, NULL));
    char *volatile block = malloc(8000);
    char *volatile behind = malloc(8000);
    memset(block + 8000, 0, 16);
    free(block);
    free(behind);
}

static int fault_in_walk(struct dl_phdr_info *info, size_t size, void *is_other_thread)
{
    (void)info;
    (void)size;
    if (!is_other_thread)
        fault();
    pthread_barrier_wait(&barrier);
    return idle(NULL) != NULL;
}

static void *hold_loader(void *is_other_thread)
{
    dl_iterate_phdr(fault_in_walk, is_other_thread);
    return NULL;
}

static void in_loader(void)
{
    hold_loader(NULL);
}

static void loader_held(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    MUST(pthread_create(&thread, NULL, hold_loader, &barrier));
    pthread_barrier_wait(&barrier);
    fault();
}

/* The shim reads the clock under its lock, as it notes an allocation. */
static volatile int clock_reads_left = -1;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (clock_reads_left >= 0 && clock_reads_left-- == 0)
        fault();
    return (int)syscall(SYS_clock_gettime, clock_id, tp);
}

static void in_shim(void)
{
    clock_reads_left = (int)strtol(getenv("READS") ?: "0", NULL, 10);
    churn(10);
    fault();
}

/* The shim's handler reads the clock too. */
static void in_handler(void)
{
    signal(SIGSEGV, leave);
    clock_reads_left = 0;
    abort();
}

static void in_child(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        bus();
    MUST(waitpid(child, &status, 0) != child);
    printf("child: %d\n", WTERMSIG(status));
}

static void stop_child(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        idle(NULL);
    kill(child, SIGTERM);
    MUST(waitpid(child, &status, 0) != child);
    printf("child: %d\n", WTERMSIG(status));
}

static void waits(void)
{
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    say("ready\n");
    sigsuspend(&none); /* waits */
    say("survived\n");
}

static void *kill_process(void *unused)
{
    kill(getpid(), SIGTERM); /* kills */
    say("survived\n");
    _exit(0);
    return unused;
}

static void kills_itself(void)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, kill_process, NULL));
    idle(NULL);
}

/* The kernel prefers the main thread for a kill() that the sender blocks. */
static void *run_way(void *way)
{
    ((void (*)(void))way)();
    return NULL;
}

static void on_thread(void (*way)(void))
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, run_way, way));
    idle(NULL);
}

static void thread_faults(void)
{
    on_thread(fault);
}

static void thread_aborts(void)
{
    on_thread(aborts);
}

/* The parent of a vfork sleeps as on a dead file server: only a fatal default action wakes it. */
static void in_kernel(void)
{
    if (vfork() == 0) {                   /* NOLINT */
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* NOLINT */
        say("ready\n");
        idle(NULL);
    }
}

static volatile uintptr_t below_frame;

static void measure_frame(int number)
{
    (void)number;
    below_frame = (uintptr_t)__builtin_frame_address(0);
}

/* The alternate stack has ROOM bytes beyond the kernel's frame, and then a guard page. */
static void tight_stack(void)
{
    size_t page = getpagesize();
    size_t bytes = 1 << 17;
    char *guard = mmap(NULL, page + bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(mprotect(guard, page, PROT_NONE));
    stack_t stack = {.ss_sp = guard + page, .ss_size = bytes};
    MUST(sigaltstack(&stack, NULL));
    MUST(sigaction(SIGUSR1,
                   &(struct sigaction){.sa_handler = measure_frame, .sa_flags = SA_ONSTACK}, NULL));
    raise(SIGUSR1);
    stack.ss_size -= below_frame - (uintptr_t)stack.ss_sp - strtol(getenv("ROOM") ?: "0", NULL, 10);
    MUST(sigaltstack(&stack, NULL));
    aborts();
}

static void takes_signal(void)
{
    int number = 0;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM);
    sigwait(&set, &number);
    printf("took %d\n", number);
}

static void takes_signal_then_faults(void)
{
    takes_signal();
    on_thread(fault);
}

static void show_actions(void)
{
    for (int number = 1; number < 32; number++) {
        struct sigaction now;
        sigaction(number, NULL, &now);
        printf("%d: %d %x %d\n", number,
               now.sa_handler == SIG_DFL ? 0 : 1 + (now.sa_handler != SIG_IGN), now.sa_flags,
               sigismember(&now.sa_mask, SIGUSR1));
    }
}

static void asks(void)
{
    sighandler_t (*const setters[])(int, sighandler_t) = {signal, ssignal, sysv_signal, sigset};
    show_actions();
    for (size_t i = 0; i < COUNT(setters); i++) {
        MUST(setters[i](SIGTERM, leave) != SIG_DFL);
        MUST(setters[i](SIGTERM, SIG_DFL) != leave);
        MUST(setters[i](SIGKILL, leave) != SIG_ERR);
    }
    struct sigaction action = {.sa_handler = SIG_DFL, .sa_flags = SA_RESTART | SA_RESETHAND};
    struct sigaction *volatile same = &action;
    sigaddset(&action.sa_mask, SIGUSR1);
    MUST(sigaction(SIGBUS, &action, same));
    MUST(sigaction(-1, &action, same) == 0 || errno != EINVAL);
    signal(SIGINT, SIG_IGN);
    raise(SIGINT);
    show_actions();
    fflush(stdout);
    /* Less the digit with signal 33, which make leaves ignored and glibc takes at the first thread.
     * No program can ask about that one. */
    execlp("sed", "sed", "-En", "s/^(Sig[IB]..:.{8})./\\10/p", "/proc/self/status", NULL);
}

#define WAY(name)   \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(fault),         WAY(aborts),
                WAY(bus),           WAY(jump),
                WAY(overflow),      WAY(crowd),
                WAY(in_malloc),     WAY(in_loader),
                WAY(loader_held),   WAY(in_shim),
                WAY(in_handler),    WAY(in_child),
                WAY(stop_child),    WAY(waits),
                WAY(kills_itself),  WAY(takes_signal),
                WAY(asks),          WAY(thread_faults),
                WAY(thread_aborts), WAY(in_kernel),
                WAY(tight_stack),   WAY(takes_signal_then_faults)};
    if (argument_is(argc, argv, 3, "before"))
        set_handler(argv[2]);
    use_primary_context();
    churn(1);
    if (argument_is(argc, argv, 3, "after"))
        set_handler(argv[2]);
    for (size_t i = 0; i < COUNT(ways); i++) {
        if (!argument_is(argc, argv, 1, ways[i].name))
            continue;
        if (!sigsetjmp(recovery, 1))
            ways[i].run();
        return 0;
    }
    usage("crashes HOW [HANDLER before|after]");
}
