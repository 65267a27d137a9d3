/* Whether an exception came from a failure that the shim saw, by its words and its line. Pure, with
 * no allocation. */
#ifndef LIB_DIAGNOSIS_EXCEPTION_TIES_H
#define LIB_DIAGNOSIS_EXCEPTION_TIES_H

#include "format/evidence.h"

/* What an exception's type and message speak of. */
enum exception_words {
    WORDS_MISTAKE = 1 << 0, /* such as a KeyError, which no CUDA failure turns into */
    WORDS_INTERRUPT = 1 << 1,
    WORDS_MEMORY = 1 << 2, /* that ran out */
    WORDS_STATUS = 1 << 3, /* of CUDA or one of its libraries */
    WORDS_CUDA = 1 << 4,   /* it is named in a sentence */
    WORDS_DEVICE = 1 << 5, /* the GPU is mentioned at all, if only as in "cuda:0" */
    WORDS_PEER = 1 << 6,   /* a collective or a connection to another rank failed */
    WORDS_CHILD = 1 << 7,  /* a worker or a subprocess failed */
    WORDS_TOOL = 1 << 8,   /* a compiler, a library or a resource that `explain` knows more of */
};

unsigned exception_words(const struct exception *exception);

/* A Python line, in a form that is small and can be compared. */
struct line_key {
    uint64_t function; /* with its file; 0 if there is no line */
    int64_t number;
};

/* What is kept of an incident's evidence, to know its exception by. */
struct failure_summary {
    char call[sizeof(((struct call_evidence *)0)->name)];
    struct line_key line;
    int64_t tensor_bytes; /* the request, if it was for one tensor; else 0 */
    bool is_out_of_memory;
    bool is_start; /* CUDA did not start, or found no GPU */
    bool is_probe; /* and the program had only asked whether there is one */
    bool is_collective;
};

static inline bool failure_found_no_gpu(const struct failure_summary *failure)
{
    return failure->is_start || failure->is_probe;
}

struct failure_summary failure_summarize(const struct evidence *evidence);
/* Whether this Python line is the failure's own, or near enough to be its check. */
bool failure_is_checked_at(const struct failure_summary *failure, const struct site *site);

enum {
    CHAIN_LIMIT = sizeof(((struct exception_evidence *)0)->chain) / sizeof(struct exception)
};

/* A chain of exceptions, the last first, with each one's words read once. */
struct exception_chain {
    const struct exception *links;
    int64_t count;
    unsigned words[CHAIN_LIMIT];
    double refused_bytes; /* as its messages round it; negative if they don't tell */
};

struct exception_chain exception_read_chain(const struct exception *links, int64_t count);
/* How many links, from the last, belong to the ending: a mistake that was made inside a handler is
 * no consequence of what that had caught. */
int64_t exception_telling_links(const struct exception_chain *chain);
bool exception_came_from(const struct exception_chain *chain, const struct failure_summary *failure,
                         bool is_handled, bool was_outlived);

enum size_match {
    SIZE_UNTOLD,
    SIZE_SAME,
    SIZE_OTHER,
};

/* The request that the exception says was refused, beside that of the failure. */
enum size_match exception_match_size(const struct exception_chain *chain,
                                     const struct failure_summary *failure);

#endif
