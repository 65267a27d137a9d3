/* The trace format: the contract between libcuwhy.so and whatever reads its files.
 * docs/trace-format.md is the specification. Numbers here are never changed or reused. */
#ifndef CUWHY_TRACE_H
#define CUWHY_TRACE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CUWHY_TRACE_MAGIC "\211CUWHY\r\n"
#define CUWHY_TRACE_VERSION 1
#define CUWHY_TRACE_SUFFIX ".cuwhy"
#define CUWHY_MAX_PAYLOAD 32768

struct cuwhy_trace_header {
    char magic[8];
    uint32_t version;
    uint32_t header_bytes;
    uint32_t incompatible_flags; /* a reader refuses a file with a bit that it doesn't know */
    uint32_t compatible_flags;   /* a reader ignores bits that it doesn't know */
};

/* Followed by words * 8 bytes of payload. All zeros mark the end of what was written. */
struct cuwhy_record {
    uint8_t type;
    uint8_t guard; /* cuwhy_record_guard(): lets a reader reject a false length at no cost */
    uint16_t words;
    uint32_t checksum;
};

enum cuwhy_record_type {
    CUWHY_RECORD_PROCESS = 1,    /* tagged fields */
    CUWHY_RECORD_MODULE = 2,     /* tagged fields */
    CUWHY_RECORD_STACK = 3,      /* a 64-bit ID, then frames, innermost first */
    CUWHY_RECORD_ALLOCATE = 4,   /* struct cuwhy_block */
    CUWHY_RECORD_FREE = 5,       /* struct cuwhy_block, with the time of the free */
    CUWHY_RECORD_INCIDENT = 6,   /* struct cuwhy_incident_prefix, then tagged fields */
    CUWHY_RECORD_TALLY = 7,      /* struct cuwhy_tally */
    CUWHY_RECORD_LIBRARIES = 8,  /* tagged fields */
    CUWHY_RECORD_CHECKPOINT = 9, /* tagged fields */
    CUWHY_RECORD_ACCOUNT = 10,   /* tagged fields: one device's totals at a checkpoint */
    CUWHY_RECORD_CARRIED = 11,   /* struct cuwhy_block: alive at a checkpoint, already counted */
    CUWHY_RECORD_DEVICE = 12,    /* tagged fields */
    CUWHY_RECORD_EXIT = 13,      /* tagged fields: the process closed its trace */
    CUWHY_RECORD_REAPED = 14,    /* tagged fields: added by `cuwhy run` once the process is gone */
    CUWHY_RECORD_HOST = 15,      /* tagged fields: the host at the start, and at a failed exit */
    CUWHY_RECORD_SITE = 16,      /* tagged fields: one site's totals at a checkpoint */
    CUWHY_RECORD_HEADROOM = 17,  /* tagged fields: a pool was kept smaller */
    CUWHY_RECORD_PYTHON_LINE = 18,  /* tagged fields */
    CUWHY_RECORD_PYTHON_STACK = 19, /* a stack's 64-bit ID, then 32-bit IDs of lines */
    CUWHY_RECORD_SAMPLE = 20,       /* tagged fields: a device and the host at one moment */
    CUWHY_RECORD_LOSS = 21,         /* tagged fields: something could not be recorded */
    CUWHY_RECORD_POOL = 22,         /* tagged fields: the tensors in a framework's pool */
    CUWHY_RECORD_EXCEPTION = 25,    /* tagged fields: the exception that ended Python */
    CUWHY_RECORD_SIGNAL = 26,       /* tagged fields: the signal that ended the process */
    CUWHY_RECORD_WATCH = 27,        /* tagged fields: whether GPU work goes on */
    CUWHY_RECORD_THREADS = 28,      /* tagged fields: where the threads are */
    CUWHY_RECORD_COMMUNICATOR = 29, /* tagged fields: one rank's side of an NCCL communicator */
    CUWHY_RECORD_XIDS = 31,         /* tagged fields: added by `cuwhy run`, like the reaped one */
    CUWHY_RECORD_LEAK = 32,         /* tagged fields: a loop is filling the card */
    CUWHY_RECORD_STDERR = 33,       /* text: the end of a failed command's stderr */
    CUWHY_RECORD_COUNTED = 34,      /* struct cuwhy_counted */
};

enum cuwhy_block_kind {
    CUWHY_BLOCK_DEVICE = 1,
    CUWHY_BLOCK_ARRAY = 2,
    CUWHY_BLOCK_PHYSICAL = 3, /* from cuMemCreate */
    CUWHY_BLOCK_POOL = 4,     /* what a stream-ordered pool, or graphs, have reserved */
    CUWHY_BLOCK_POOLED = 5,   /* served by such a pool, whose bytes are counted instead */
    CUWHY_BLOCK_MANAGED = 6,
    CUWHY_BLOCK_PINNED = 7,
    CUWHY_BLOCK_REGISTERED = 8,
    CUWHY_BLOCK_HANDLE = 9,
    CUWHY_BLOCK_CONTEXT = 10,
    CUWHY_BLOCK_SPILLED = 11, /* asked of a device, and served from pinned host memory */
};

enum cuwhy_owner {
    CUWHY_OWNER_PROGRAM = 0,
    CUWHY_OWNER_CUBLAS = 1,
    CUWHY_OWNER_CUDNN = 2,
    CUWHY_OWNER_PYTORCH = 3,
    CUWHY_OWNER_CUPY = 4,
    CUWHY_OWNER_TENSORFLOW = 5,
    CUWHY_OWNER_XLA = 6,
    CUWHY_OWNER_CAFFE = 7,
    CUWHY_OWNER_NCCL = 8,
    CUWHY_OWNER_OTHER_LIBRARY = 9,
    CUWHY_OWNER_GRAPHS = 10,
    CUWHY_OWNER_CUBLASLT = 11,
};

enum cuwhy_block_flag {
    CUWHY_BLOCK_ADJUSTED = 1, /* no new allocation: a pool changed size, or a free failed */
    CUWHY_BLOCK_PRIMARY = 2,  /* a device's primary context */
    CUWHY_BLOCK_CAPTURED = 4, /* allocated while a graph was being captured */
};

/* The flags' upper bits: if not 0, the block's stack is a sample, which stands for 2^bits bytes. */
#define CUWHY_SAMPLE_SHIFT 3

#define CUWHY_DEVICE_HOST 255

struct cuwhy_block {
    uint64_t key; /* the address or handle */
    uint64_t bytes;
    uint64_t link;    /* the writer's own: the context, as a rule */
    uint64_t time_ns; /* since the trace began */
    uint32_t stack;   /* 0 if none was taken */
    uint8_t device;
    uint8_t kind;
    uint8_t owner;
    uint8_t flags;
};

/* Small blocks of one size from a stream-ordered pool, which have no records of their own. */
struct cuwhy_counted {
    struct cuwhy_block like; /* without a key; its time is that of the first */
    uint32_t made;
    uint32_t freed;
};

struct cuwhy_incident_prefix {
    uint32_t id;
    uint32_t serial; /* counts the times that evidence was taken for this ID */
};

/* How often an incident has happened, and how it ended. The last one for an ID holds. */
struct cuwhy_tally {
    uint64_t id;
    uint64_t count;
    uint64_t handled;
    uint64_t recovered;
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t standing_ns; /* of the oldest failure that is neither handled nor recovered */
};

/* A tally's record, from writers that follow the work after a failure. */
struct cuwhy_long_tally {
    struct cuwhy_tally tally;
    uint64_t worked_ns; /* when the failing thread last did GPU work after it, or 0 */
    uint64_t signs;     /* of enum cuwhy_sign; earlier writers end before this */
};

/* What suggests that the program went on after a failure, where its thread did no more GPU work. */
enum cuwhy_sign {
    CUWHY_SIGN_OTHER_THREADS = 1,   /* they did GPU work */
    CUWHY_SIGN_PROCESSOR_TIME = 2,  /* CUDA did not start, and much of that was used since */
    CUWHY_SIGN_ABORT_ELSEWHERE = 4, /* CUDA did not start, and it aborted at another place */
};

/* A frame is a module's ID above the return address's offset from that module's load bias. */
#define CUWHY_FRAME_MODULE(frame) ((uint32_t)((frame) >> 48))
#define CUWHY_FRAME_OFFSET(frame) ((frame) & ((UINT64_C(1) << 48) - 1))
#define CUWHY_FRAME(module, offset) ((uint64_t)(module) << 48 | CUWHY_FRAME_OFFSET(offset))

static inline uint8_t cuwhy_record_guard(uint8_t type, uint16_t words)
{
    return (uint8_t)(0xa5 ^ type ^ words ^ words >> 8);
}

static inline uint32_t cuwhy_record_checksum(uint8_t type, const void *payload, size_t words)
{
    uint64_t sum = (uint64_t)words << 8 | type;
    for (size_t i = 0; i < words; i++) {
        uint64_t value;
        memcpy(&value, (const char *)payload + i * 8, 8);
        sum = (sum ^ value) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 32;
    }
    return (uint32_t)sum;
}

/* Pads the `bytes` of payload that follow `record`, and fills it in. Returns the whole length. */
static inline size_t cuwhy_record_seal(struct cuwhy_record *record, uint8_t type, size_t bytes)
{
    size_t words = (bytes + 7) / 8;
    memset((char *)(record + 1) + bytes, 0, words * 8 - bytes);
    record->type = type;
    record->words = (uint16_t)words;
    record->guard = cuwhy_record_guard(type, record->words);
    record->checksum = cuwhy_record_checksum(type, record + 1, words);
    return sizeof(*record) + words * 8;
}

#endif
