/* The simulated machine as the CUSIM_* variables describe it. They are read once, on first use.
 * A "card" is a physical GPU, counted as NVML counts. Each variable, with its default:
 *
 * CUSIM_DEVICES (8192): Each card's size in MiB, with commas between. Empty for no card.
 * CUSIM_STATE (unset): A file through which processes share the cards. They must agree on the
 *     sizes. Memory is freed when its process, and any child that it forked without exec, has
 *     died.
 * CUSIM_RESERVED_MIB (615): The part of each card that NVML calls reserved and CUDA's total leaves
 *     out.
 * CUSIM_CONTEXT_MIB (530): The cost of a context.
 * CUSIM_POOLS_KEEP (0): With 1, pools keep their unused memory when a plain allocation needs it.
 *     Driver 580 trims them.
 * CUSIM_FUNCTION_MIB (0): The cost of the first cuModuleGetFunction of each of the program's
 *     kernels.
 * CUSIM_GRAPHICS (empty): Graphics processes on the first card, as PID:MiB,PID:MiB.
 * CUSIM_HIDDEN_MIB (0): Use of the first card that NVML gives to no process.
 * CUSIM_CROWD (0): So many more compute processes on the first card, with 8 MiB each.
 * CUSIM_NUMA (0): With 1, the driver says that a GPU's memory is a NUMA node.
 * CUSIM_NVML_PIDS (own): host adds 5000000 to each PID, as if from another namespace. none empties
 *     the lists.
 * CUSIM_COMPUTE_MODE (0): 2 is prohibited, 3 exclusive to one process.
 * CUSIM_DRIVER_VERSION (13000): What cuDriverGetVersion says.
 * CUSIM_DRIVER_RELEASE (580.0.0): What NVML says. From 535.43 to 535.86, its _v3 process lists
 *     have entries of 32 bytes.
 * CUSIM_DRIVER_MISMATCH (0): With 1, cuInit gives 803 and nvmlInit 18.
 * CUSIM_COMPUTE_CAPABILITY (9.0): Of every card.
 * CUSIM_ECC_ERRORS (0): The uncorrected errors that NVML counts. With any, the first
 *     synchronization, copy or free poisons the context with 214.
 * CUSIM_GPU_LOST (0): With 1, cuInit gives 999. With 2, the first synchronization, copy or free
 *     does. NVML gives 15 for every card in both.
 * CUSIM_LOST_CARD (unset): The one card for which NVML gives 15 then.
 * CUSIM_FAULT_STATUS (710): With which an asserting kernel poisons its context.
 * CUSIM_MIG_MIB (0): CUDA sees only a MIG slice of this size of the first card. cuDeviceGetUuid_v2
 *     gives the slice's UUID, which NVML finds as MIG-…; cuDeviceGetUuid gives the card's.
 * CUSIM_UNPRIVILEGED (0): With 1, NVML refuses to measure the whole of that card, with 4.
 * CUSIM_MPS (0): With 1, CUDA_MPS_PINNED_DEVICE_MEM_LIMIT (as 0=1G,1=512M) caps the process, its
 *     context included. cuMemGetInfo gives what is left of the cap as free, and the card's total.
 * CUSIM_MPS_LIMIT_MIB (0): The MPS daemon's own cap, which that variable can only lower.
 * CUSIM_QUIET_LIMIT_MIB (0): A cap on the process that cuMemGetInfo doesn't show, as of a parent
 *     cgroup.
 * CUSIM_UNIFIED (0): With 1, the device is integrated and NVML's memory queries give 3. The card's
 *     size is still that of CUSIM_DEVICES.
 * CUSIM_PINNED_MIB (0): The most that a process can pin or register. With 0, only the host's
 *     available memory limits it.
 * CUSIM_MISSING_STATUS (1008): What a call into an absent cuDNN sublibrary gives. The real 9.19
 *     gives 3009 when cnn is absent, as it does for mixed releases.
 * CUSIM_JIT_CACHE (0): With 1, cublasCreate gives 1 and cudnnCreate 4000, with no driver call
 *     failing, when $CUDA_CACHE_PATH (default ~/.nv/ComputeCache) exists and is not a folder that
 *     the user owns and may write. CUDA_CACHE_DISABLE=1 cures it.
 * CUSIM_STREAM_WRITES (1): With 0, the driver refuses the stream writes that marks need.
 * CUSIM_XID (0): An Xid event of the first card that every new listener gets.
 * CUSIM_XID_FILE (unset): A file through which processes share Xid events (xids.h).
 * CUSIM_NCCL_DIR (/tmp): The folder in which a communicator's ranks meet.
 * CUSIM_NCCL_MESSAGE (unset): NCCL's last error, for a call that CUSIM_FAIL makes fail.
 * CUSIM_FAIL (empty): Calls that always fail, by exported name, as cuInit=803,nvmlInit_v2=9. It
 *     covers the driver, NVML, NCCL, cublasCreate_v2, cudnnCreate and cudnnBackendFinalize.
 */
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
