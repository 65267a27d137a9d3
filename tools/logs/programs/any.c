/* What any program prints as it works, recovers or dies. ending.c weighs these. */
#include "logs/programs/program.h"

#define PROGRESS(text) ROW(text, ROLE_PROGRESS)
#define TROUBLE(text) ROW(text, ROLE_TROUBLE)
#define FATAL(text, ...) ROW(text, ROLE_TROUBLE, .is_fatal = true, __VA_ARGS__)

#define ENDS(text, what, how_surely, reason, ...) \
    FATAL(text, .cause = CAUSE_##what, .score = SCORE_##how_surely, .why = reason, __VA_ARGS__)
#define CRASH(text) ENDS(text, CRASH, LIKELY, "says that a process died of a fatal signal")
#define SLURM_STOP(text, reason, advice)                                         \
    ENDS("CANCELLED AT ~ DUE TO " text, STOPPED, SHOWN, reason, .fix = (advice), \
         .clue = CLUE_STOPPED)

/* Of the fatal words in a line, the first count. */
static const struct message messages[] = {
    PROGRESS("step {number}"),
    PROGRESS("step: {number}"),
    PROGRESS("step={number}"),
    PROGRESS("loss {fraction}"),
    PROGRESS("loss: {fraction}"),
    PROGRESS("loss={fraction}"),
    PROGRESS("epoch {number}"),
    PROGRESS("epoch: {number}"),
    PROGRESS("iter {number}"),
    PROGRESS("iter: {number}"),
    PROGRESS("iteration {number}"),
    PROGRESS("batch {number}"),
    PROGRESS("it/s]"),
    PROGRESS("s/it]"),
    PROGRESS("Avg generation throughput"),
    /* Other ranks go on loading after one has failed. */
    HARMLESS("checkpoint shards: ~~]"),
    ROW("skipping batch", ROLE_RECOVERY),
    ROW("skipping this batch", ROLE_RECOVERY),
    ROW("skipping the batch", ROLE_RECOVERY),
    ROW("retrying", ROLE_RECOVERY),
    ROW("falling back to", ROLE_RECOVERY),
    ROW("reducing batch size to", ROLE_RECOVERY),
    ROW("trying batch size", ROLE_RECOVERY),
    ROW("attempting to recover", ROLE_RECOVERY),
    HARMLESS("ERROR: pip's dependency resolver"),
    TROUBLE("error"),
    TROUBLE("exception:"),
    TROUBLE("fatal:"),
    TROUBLE("failed"),
    TROUBLE("] [E]"),
    TROUBLE("aborted"),
    CRASH("Segmentation fault"),
    CRASH("Fatal Python error: Segmentation fault"),
    CRASH("Illegal instruction (core dumped)"),
    CRASH("Floating point exception (core dumped)"),
    CRASH("Signal 11 (SIGSEGV) received"),
    CRASH("terminated with signal SIGSEGV"),
    FATAL("core dumped"),
    FATAL("terminate called", .is_echo = true),
    FATAL("SignalException", .is_echo = true),
    FATAL("GGML_ASSERT"),
    FATAL("what():"),
    FATAL("Fatal Python error"),
    FATAL("panicked at"),
    FATAL("panic:", .starts_line = true),
    ENDS(
        "KeyboardInterrupt", STOPPED, LIKELY, "says that it was interrupted, as by Ctrl-C",
        .fix =
            "None is needed, unless it was interrupted because it hung: the traceback shows where"),
    FATAL("Check failed:"),
    FATAL("Assertion ~~ failed"),
    SLURM_STOP(
        "TIME LIMIT", "says that the job reached its time limit",
        "Ask for more time, or resume from a checkpoint; if it had gone quiet, look for a hang"),
    SLURM_STOP("PREEMPTION", "says that the job was preempted",
               "Submit it with --requeue, and resume from a checkpoint"),
    /* Without a reason, this also follows the failure of a task. */
    FATAL("CANCELLED AT", .clue = CLUE_STOPPED),
    FATAL("Root Cause (first observed failure)", .is_echo = true),
    FATAL("ChildFailedError", .is_echo = true),
    FATAL("Traceback (most recent call last)", .is_echo = true),
};

const struct program program_any = {
    MESSAGES(messages),
};
