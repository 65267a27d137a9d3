#include "core/side_stack.h"

#include "base/sys.h"
#include "base/text.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* A failure's evidence takes about 30 KiB, and cuDNN may load a library to answer a question. */
#define NEEDED_BYTES (128 * KIB)
/* The program's signal handlers may run here too. Pages that are never touched cost nothing. */
#define SIDE_STACK_BYTES MIB
/* The work may end in a jump to syscall(), which reads a seventh argument from above its frame. */
#define TOP_GAP_BYTES 64
#define SPARE_LIMIT 8
/* The main thread's stack under `ulimit -s unlimited` is taken for this large. */
#define LARGEST_STACK_BYTES (64 * MIB)

__thread struct stack_room stack_room __attribute__((tls_model("initial-exec")));
static char *_Atomic spares[SPARE_LIMIT];

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the loader's, at the top of the main stack */
extern void *__libc_stack_end __attribute__((weak));

/* In assembly. Unwinders can follow it back to the caller's stack. */
void call_on_stack(void *argument, void (*work)(void *), char *top);

static char *take_stack(void)
{
    for (int i = 0; i < SPARE_LIMIT; i++) {
        char *stack = atomic_exchange(&spares[i], NULL);
        if (stack)
            return stack;
    }
    char *stack = sys_map(SIDE_STACK_BYTES);
    if (stack)
        mprotect(stack, getpagesize(), PROT_NONE);
    return stack;
}

static void give_back(char *stack)
{
    for (int i = 0; i < SPARE_LIMIT; i++) {
        char *vacant = NULL;
        if (atomic_compare_exchange_strong(&spares[i], &vacant, stack))
            return;
    }
    sys_unmap(stack, SIDE_STACK_BYTES);
}

static struct stack_room room_in(uintptr_t lowest, uintptr_t bytes)
{
    return (struct stack_room){lowest + NEEDED_BYTES, max_of((int64_t)bytes - NEEDED_BYTES, 0),
                               .is_measured = true};
}

/* `frame` is on the caller's stack. */
static void measure(void *frame)
{
    void *lowest = NULL;
    size_t bytes = 0;
    struct rlimit limit;
    pthread_attr_t attributes;
    /* For the main stack, glibc would read all of /proc/self/maps. The arguments and the
     * environment lie above its top, and may take a quarter of the limit. Being the main thread
     * proves nothing: a child stays on the stack of the thread that forked it. */
    if (&__libc_stack_end && getrlimit(RLIMIT_STACK, &limit) == 0) {
        bytes = min_of((int64_t)(limit.rlim_cur / 4), LARGEST_STACK_BYTES / 4) * 3;
        lowest = (char *)__libc_stack_end - bytes;
    }
    if ((uintptr_t)frame - (uintptr_t)lowest >= bytes &&
        pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &bytes);
        pthread_attr_destroy(&attributes);
    }
    stack_room = room_in((uintptr_t)lowest, bytes);
}

static void run_on(char *stack, void (*work)(void *argument), void *argument)
{
    struct stack_room own = stack_room;
    stack_room = room_in((uintptr_t)stack, SIDE_STACK_BYTES);
    stack_room.is_on_side_stack = true;
    call_on_stack(argument, work, stack + SIDE_STACK_BYTES - TOP_GAP_BYTES);
    stack_room = own;
}

void side_stack_run_anew(void (*work)(void *argument), void *argument)
{
    char *stack = take_stack();
    if (!stack)
        return;
    run_on(stack, work, argument);
    give_back(stack);
}

void side_stack_run(void (*work)(void *argument), void *argument)
{
    int error = errno;
    char *stack = stack_has_room() ? NULL : take_stack();
    if (stack && !stack_room.is_measured)
        call_on_stack(__builtin_frame_address(0), measure,
                      stack + SIDE_STACK_BYTES - TOP_GAP_BYTES);
    errno = error;
    if (!stack || stack_has_room())
        work(argument);
    else
        run_on(stack, work, argument);
    if (stack)
        give_back(stack);
}
