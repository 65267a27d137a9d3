#include "stacks/python/memory.h"

#include "base/sys.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SMALLEST_PAGE_BYTES 4096
/* Further from the top than this, we may be on another stack, such as a fiber's. */
#define USED_STACK_BYTES (256 * KIB)

static atomic_int own_pid;
/* The one that started both the process and Python, and so will end them. */
static atomic_uintptr_t main_thread OFTEN_READ;

static int pid(void)
{
    if (!own_pid)
        own_pid = getpid();
    return own_pid;
}

/* Frames that mark an entry from C lie there, between any two others. glibc keeps a thread's
 * descriptor at the top of its stack. */
static bool is_on_own_stack(uintptr_t address)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t top = (uintptr_t)pthread_self();
    return address > here && address < top && top - here < USED_STACK_BYTES;
}

const char *python_copy(struct python_reader *reader, uintptr_t address, size_t bytes)
{
    uintptr_t end = address + bytes;
    if (address >= reader->copy_start && end <= reader->copy_end)
        return reader->copy + (address - reader->copy_start);
    if (!reader->other_pid && is_on_own_stack(address))
        return (const char *)address;
    /* A frame's callers lie just below it, and come in the same system call. */
    uintptr_t start = address - min_of((int64_t)(address % SMALLEST_PAGE_BYTES),
                                       (int64_t)(sizeof(reader->copy) - bytes));
    int error = errno;
    bool is_good = sys_copy_from(reader->other_pid ? reader->other_pid : pid(), reader->copy, start,
                                 end - start);
    errno = error;
    /* Python says that it has ended before it frees anything, so this vouches for the copy. */
    atomic_thread_fence(memory_order_acquire);
    const struct python_interpreter *interpreter = reader->interpreter;
    if (is_good && !reader->other_pid)
        is_good =
            interpreter->is_initialized() && (uintptr_t)interpreter->own_state() == reader->state;
    reader->copy_start = start;
    reader->copy_end = is_good ? end : start;
    return is_good ? reader->copy + (address - start) : NULL;
}

ALWAYS_INLINE const char *python_reader_open(struct python_reader *reader,
                                             const struct python_interpreter *interpreter)
{
    const struct python_layout *layout = interpreter->layout;
    uintptr_t self = (uintptr_t)pthread_self();
    reader->interpreter = interpreter;
    reader->layout = layout;
    reader->state = interpreter->is_initialized() ? (uintptr_t)interpreter->own_state() : 0;
    reader->is_exposed = self != main_thread;
    reader->other_pid = 0;
    reader->copy_start = reader->copy_end = 0;
    const char *state =
        reader->state ? python_view(reader, reader->state, layout->thread.serial + 8) : NULL;
    if (!state || python_word(state, layout->thread.pthread) != self)
        return NULL;
    if (!main_thread && python_word(state, layout->thread.serial) == 1 &&
        syscall(SYS_gettid) == pid())
        main_thread = self;
    return state;
}

void python_reader_reset_in_child(void)
{
    own_pid = 0;
    main_thread = 0;
}
