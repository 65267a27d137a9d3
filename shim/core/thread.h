/* What the shim knows about the calling thread. It is static TLS, which comes out of every thread's
 * stack in every program, so it stays small. */
#ifndef SHIM_CORE_THREAD_H
#define SHIM_CORE_THREAD_H

#include "core/binding.h"

#define PENDING_LIMIT 6

/* The most telling driver failure inside the outermost call so far. */
struct inner_failure {
    const struct call_row *row; /* NULL: none */
    const struct binding *outer;
    int64_t bytes;
    int64_t free_bytes; /* at that moment, before the library rolled back */
    int status;
    int16_t device;
    uint8_t purpose;
    uint8_t severity;
};

/* Failures that this thread may yet handle, by a retry or a smaller request that succeeds. */
struct pending {
    uint64_t request; /* see pending_request() */
    uint32_t incident;
    uint32_t count; /* 0: an empty slot */
};

/* The last request that recovery was asked about, and how often in a row. */
struct refusal {
    uint64_t request;
    int64_t time_ns;
    int count;
};

enum attention {
    ATTENTION_INNER = 1,
    /* For fast calls; the others always look. */
    ATTENTION_PENDING = 2,
    ATTENTION_PENDING_ALLOCATION = 4, /* which only an allocation can handle */
    ATTENTION_WORK = 8,               /* no GPU work has followed this thread's last failure yet */
};

struct thread_state {
    const struct binding *entered; /* first, as the assembly stores it */
    /* The outermost wrapped call: its wrapper's frame (0: none), and where that returns to. */
    uintptr_t outer_frame;
    uintptr_t outer_caller;
    const struct binding *outer;
    uint32_t attention;   /* why a fast call that succeeds must not simply return */
    bool in_driver;       /* a driver call is under way, so another is an echo of it */
    bool in_recovery;     /* a call that fails during a recovery must not start another */
    bool may_spill;       /* a create is being repeated, and may get host memory */
    bool was_turned_away; /* by the shim, for headroom: that is no failure to explain */
    bool tried_recovery;  /* in vain, during the outermost call */
    uint8_t small_work;   /* these two, of its last failure: see incident/work.c */
    uint8_t failed_owner;
    struct refusal last_refusal;
    uint64_t sampling_state;
    uint64_t serial; /* see thread_serial() */
    struct {
        uint32_t count; /* that this thread has made */
        uint16_t last_stack;
        uint16_t last_loop;
        uint8_t thread_kind;
        bool has_called_backward;
    } tensors;
    bool launches_from_python;
    int *errno_address; /* see keep_errno.h */
    struct inner_failure inner;
    struct pending pending[PENDING_LIMIT];
};

extern __thread struct thread_state this_thread __attribute__((tls_model("initial-exec")));

/* A number, never 0, that no other thread has or will have. The address of `this_thread` won't do,
 * as a new thread may get a dead one's. */
uint64_t thread_serial(void);

#endif
