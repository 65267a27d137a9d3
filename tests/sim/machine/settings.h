/* The simulated machine as the CUSIM_* variables describe it (docs/simulation.md lists them).
 * They are read once, on first use. A "card" is a physical GPU, counted as NVML counts. */
#ifndef CUSIM_SETTINGS_H
#define CUSIM_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

#define MIB ((size_t)1 << 20)
#define CROWD_MEMBER_BYTES (8 * MIB)
#define CARD_NAME "Simulated GPU"
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    MAX_CARDS = 16,
    MIG_INSTANCE = MAX_CARDS, /* stands for a card where a UUID is asked for */
    MAX_HOLDERS = 64,
    UUID_BYTES = 16,
    UUID_TEXT_SIZE = 41,
};

/* An H100's figures. */
enum {
    MULTIPROCESSORS = 132,
    THREADS_PER_MULTIPROCESSOR = 2048,
    THREADS_PER_BLOCK = 1024,
    WARP_SIZE = 32,
    SHARED_BYTES_PER_BLOCK = 48 << 10,
    CLOCK_KHZ = 1980000,
    MEMORY_CLOCK_KHZ = 2619000,
    MEMORY_BUS_BITS = 5120,
};

enum loss {
    LOST_NEVER,
    LOST_FROM_START,
    LOST_AT_SYNCHRONIZATION,
};

struct holder {
    int pid;
    size_t bytes;
};

struct settings {
    int card_count;
    size_t card_bytes[MAX_CARDS];
    size_t whole_card_bytes; /* 0, or the first card's size when card_bytes has its MIG slice's */
    size_t mps_limit_bytes[MAX_CARDS]; /* by device; 0 for none */
    size_t quiet_limit_bytes;          /* 0, or a cap that cuMemGetInfo doesn't show */
    size_t pinned_limit_bytes;         /* 0 for none */
    size_t reserved_bytes;
    size_t context_bytes;
    size_t function_bytes;
    size_t hidden_bytes;
    unsigned graphics_count;
    struct holder graphics[MAX_HOLDERS];
    unsigned crowd_count;
    int compute_mode;
    int driver_version;
    int capability_major, capability_minor;
    size_t ecc_errors;
    enum loss loss;
    int lost_card; /* -1 for all */
    int missing_status;
    int fault_status;
    int xid; /* 0, or one that every new listener gets */
    bool driver_mismatch;
    bool unified;
    bool mps;
    bool numa;
    bool unprivileged;
    bool pools_keep;
    bool needs_jit_cache;
    bool stream_writes;
    const char *driver_release;
    const char *nvml_pids;
    const char *state_path;
    const char *xid_path;
    const char *nccl_folder;
    const char *nccl_message;
    const char *forced_failures;
};

const struct settings *settings_get(void);

/* The status that CUSIM_FAIL orders for this call, or 0. */
int settings_forced_status(const char *call);

/* True when the libraries need the JIT cache, and something unusable is in its place. */
bool settings_jit_cache_is_broken(void);

/* The card itself, or MIG_INSTANCE where CUDA sees only a slice of it. */
int settings_instance_of(int card);

void settings_uuid(int card, unsigned char uuid[UUID_BYTES]);
void settings_uuid_text(int card, char text[UUID_TEXT_SIZE]);

#endif
