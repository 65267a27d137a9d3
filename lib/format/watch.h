/* What the watcher tells the trace: whether GPU work goes on, and where the threads are. The last
 * record of each kind holds. As in evidence.h, every number may be UNKNOWN and every text empty,
 * and the enums' values are stored in traces. */
#ifndef LIB_FORMAT_WATCH_H
#define LIB_FORMAT_WATCH_H

#include "format/evidence.h"
#include "format/fields.h"

enum watch_state {
    WATCH_WORKING,
    WATCH_QUIET, /* it gives the GPU no work, and none is known to be unfinished */
    /* The rest are standstills: nothing finishes, although something waits to. */
    WATCH_IN_KERNEL,     /* launches are unfinished, and only a kernel can hold them up */
    WATCH_IN_COLLECTIVE, /* a collective is unfinished */
    WATCH_IN_STREAM,     /* a stream may wait for an event, a value, the host or other ranks */
    WATCH_IN_CALL,       /* a thread waits for the GPU, and no mark tells whether that advances */
    WATCH_STATE_COUNT,
};

static inline bool watch_is_standstill(int64_t state)
{
    return state > WATCH_QUIET && state < WATCH_STATE_COUNT;
}

/* Written at each change of state, and now and then while one lasts. */
struct watch_record {
    int64_t time_ns;
    int64_t state;
    int64_t lasted_ns;  /* in that state, less any time that the process was stopped */
    int64_t is_overdue; /* a standstill has lasted for CUWHY_HANG */
    int64_t is_ended;   /* by CUWHY_HANG_EXIT */
    int64_t launches;   /* all so far */
    int64_t overdue_ns; /* how long the last overdue standstill lasted, if work then went on */
    struct hang_evidence hang; /* only of a standstill */
};

struct thread_place {
    int64_t pid; /* only of a worker: a child process that has no trace of its own */
    int64_t tid;
    char name[16];
    char state[4];        /* the kernel's letter: R, S, D and so on */
    char system_call[24]; /* that it is blocked in */
    char file[128];       /* that this call is about */
    char wait_channel[40];
    char call[56]; /* the CUDA or NCCL call that it is in */
    /* Of Python. A site without a stack still has its line as text. */
    struct site site;
    int64_t line_sort;      /* enum python_file, of that line */
    int64_t waits_for_peer; /* it waits in Python's library for another thread or process */
};

#define THREAD_PLACE_LIMIT 64

/* Written only when it differs from the last, so it holds until the latest watch_record's time. */
struct threads_record {
    int64_t time_ns;
    int64_t all_count; /* of this process's threads, those that are left out included */
    /* The main thread, then those in Python or in a call, then workers. */
    struct thread_place threads[THREAD_PLACE_LIMIT];
    int64_t thread_count;
};

extern const struct field hang_fields[], watch_fields[], thread_place_fields[], threads_fields[];

#endif
