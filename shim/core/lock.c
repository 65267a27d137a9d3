#include "core/lock.h"

#include "base/sys.h"
#include "base/text.h"

/* The lock is held for about 100 ns, far less than a sleep and a wake cost. */
#define SPINS 100
/* A release is a plain store, which spares every allocation a fence. So it can miss a thread that
 * is just going to sleep, and sleepers look again by themselves after this long. */
#define NAP_NS MILLISECOND_NS

/* On a line of its own, which each holder takes away from the other cores. */
static struct {
    _Alignas(64) atomic_int is_held;
    atomic_int wake_is_wanted;
    void (*work_at_release)(void);
} lock;

__thread bool lock_held_here __attribute__((tls_model("initial-exec")));

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

__attribute__((noinline)) static void wait_for_turn(void)
{
    for (int spin = 0; spin < SPINS; spin++) {
        relax();
        if (!atomic_load_explicit(&lock.is_held, memory_order_relaxed) &&
            !atomic_exchange(&lock.is_held, 1))
            return;
    }
    /* A thread that was woken asks again, for the sake of those who still sleep. */
    for (lock.wake_is_wanted = true; atomic_exchange(&lock.is_held, 1); lock.wake_is_wanted = true)
        sys_wait_while(&lock.wake_is_wanted, true, sys_now_ns() + NAP_NS);
}

static inline void take(void)
{
    if (atomic_exchange(&lock.is_held, 1))
        wait_for_turn();
}

static inline void give(void)
{
    atomic_store_explicit(&lock.is_held, 0, memory_order_release);
    if (__builtin_expect(atomic_load_explicit(&lock.wake_is_wanted, memory_order_relaxed), 0) &&
        atomic_exchange(&lock.wake_is_wanted, false))
        sys_wake(&lock.wake_is_wanted, 1);
}

void lock_acquire(void)
{
    lock_held_here = true;
    take();
}

void lock_release(void)
{
    if (__builtin_expect(lock.work_at_release != NULL, false)) {
        void (*work)(void) = lock.work_at_release;
        lock.work_at_release = NULL;
        work();
    }
    give();
    atomic_signal_fence(memory_order_seq_cst);
    lock_held_here = false;
}

void lock_call_at_release(void (*work)(void))
{
    lock.work_at_release = work;
}

void lock_pause(void)
{
    give();
}

void lock_resume(void)
{
    take();
}

void lock_reset_in_child(void)
{
    lock.is_held = 0;
    lock.work_at_release = NULL;
}
