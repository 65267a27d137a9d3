/* All that is known about one failure. The shim gathers it, the trace stores it field by field, and
 * a diagnosis needs nothing else. Every number may be UNKNOWN and every text empty. Read from a
 * trace, a number may be anything, so check an enum's range before indexing with it.
 * The values of these enums are stored in traces: add to them, and change none. */
#ifndef LIB_FORMAT_EVIDENCE_H
#define LIB_FORMAT_EVIDENCE_H

#include "format/communicators.h"
#include "format/pools.h"

#include <stdbool.h>
#include <stdint.h>

#define UNKNOWN (-1)
#define UNLIMITED (INT64_C(1) << 62)
#define KNOWN(number) ((number) >= 0)
#define VERSION(major, minor, patch) ((major)*1000000 + (minor)*1000 + (patch))

static inline int64_t saturating_product(uint64_t a, uint64_t b)
{
    uint64_t result;
    return __builtin_mul_overflow(a, b, &result) || result > (uint64_t)UNLIMITED ? UNLIMITED
                                                                                 : (int64_t)result;
}

enum {
    OWNER_COUNT = 16,
    HOLDER_LIMIT = 24,
    SITE_LIMIT = 3,
    LIBRARY_FILE_LIMIT = 24,
    VARIABLE_LIMIT = 64,
    LINE_LIMIT = 4,
    FAULT_CANDIDATE_LIMIT = 32,
    STEP_LIMIT = 8,
    PART_LIMIT = 8,
};

enum library {
    LIBRARY_DRIVER,
    LIBRARY_CUDART,
    LIBRARY_CUBLAS,
    LIBRARY_CUBLASLT,
    LIBRARY_CUDNN,
    LIBRARY_NCCL,
    LIBRARY_COUNT,
};

/* What a call was for, and so what its failure can mean. */
enum purpose {
    PURPOSE_OTHER,
    PURPOSE_START,
    PURPOSE_CONTEXT,
    PURPOSE_DEVICE_MEMORY,
    PURPOSE_HOST_MEMORY,
    PURPOSE_MANAGED,
    PURPOSE_ADDRESSES,
    PURPOSE_RESOURCE,
    PURPOSE_LOAD,
    PURPOSE_LAUNCH,
    PURPOSE_TRANSFER,
    PURPOSE_HANDLE,
    PURPOSE_COMPUTE,
    PURPOSE_QUERY,
    PURPOSE_PROBE,
    PURPOSE_CLEANUP,
    PURPOSE_LOOKUP,
};

static inline bool purpose_is_allocation(enum purpose purpose)
{
    return purpose == PURPOSE_DEVICE_MEMORY || purpose == PURPOSE_HOST_MEMORY ||
           purpose == PURPOSE_MANAGED;
}

/* What made an incident, or ended a run. */
enum trigger {
    TRIGGER_CALL, /* a wrapped call failed; also what a trace without a trigger means */
    TRIGGER_POOL, /* a framework's pool refused a request */
    TRIGGER_EXCEPTION,
    TRIGGER_SIGNAL,
    TRIGGER_KILL,
    TRIGGER_HANG,
    TRIGGER_EXIT,
};

enum nvml_state {
    NVML_READ,
    NVML_ABSENT,
    NVML_FAILED,
    NVML_NO_SUCH_DEVICE,
    NVML_LATE,
    NVML_NO_PROCESS_LIST,
    NVML_NO_DESCRIPTORS,
};

/* How another process stands to this one. */
enum relation {
    RELATION_NONE,
    RELATION_SIBLING, /* of the same job */
    RELATION_ORPHAN,  /* reparented, and no daemon */
    RELATION_GONE,    /* NVML lists it, and it is not there */
};

struct line {
    char text[256];
};

struct call_evidence {
    char name[56];
    char status[72];
    int64_t library;
    int64_t library_version; /* VERSION(), which decides how statuses are numbered */
    int64_t code;
    int64_t purpose;
    int64_t bytes; /* asked for; for a launch, the local memory that it needs */
};

struct holder {
    int64_t pid;
    int64_t bytes;
    int64_t graphics;
    /* The rest is known only where the PID is shown to be one of this PID namespace. */
    char name[32];
    int64_t uid;
    int64_t age_ns;
    int64_t relation;
};

struct share {
    int64_t owner;
    int64_t bytes;
    int64_t handles;
};

/* A place in the program, and what it has allocated. */
struct site {
    int64_t stack;
    char where[96]; /* the leading Python line, or the first frame outside CUDA as module+offset */
    int64_t is_python;
    int64_t owner;
    int64_t bytes;
    int64_t blocks;
    int64_t steps;      /* times that it grew, with frees elsewhere in between */
    int64_t idle_steps; /* how many such steps have passed since it last did */
};

struct device_evidence {
    int64_t ordinal;
    char name[64];
    char uuid[48];
    int64_t free_bytes; /* when the driver refused, before any library rolled back */
    int64_t total_bytes;
    int64_t reserved_bytes; /* kept by the driver, outside the total */
    int64_t returned_bytes; /* what that roll-back gave back before NVML was asked */
    int64_t has_context;
    int64_t context_code;   /* what the driver says to a query in the current context */
    int64_t baseline_bytes; /* in use on the card just after our first context was made */
    int64_t nvml;
    int64_t nvml_code;
    struct holder holders[HOLDER_LIMIT]; /* largest first, this process among them */
    int64_t holder_count;
    int64_t more_holders;
    int64_t more_holder_bytes;
    struct holder heir;         /* an orphan that has the driver open, and that NVML doesn't list */
    int64_t sees_all_processes; /* this is the host's PID namespace */
    int64_t card_free_bytes;    /* by NVML, which no limit of MPS narrows */
    int64_t whole_card_bytes;   /* of which this is a MIG slice */
    int64_t compute_capability; /* 90 for 9.0 */
    int64_t compute_mode;
    int64_t is_integrated; /* it shares the host's memory */
    int64_t ecc_errors;    /* uncorrected, since the driver was loaded */
    int64_t uses_mps;
    int64_t is_numa_node; /* Linux manages its memory, as on GH200 */
    int64_t is_mig_slice;
    int64_t cgroup_limit_bytes; /* dmem.max of the level, up the tree, with the least room */
    int64_t cgroup_used_bytes;
    int64_t lost_index; /* by NVML's count, of a GPU that gave nvml_code after a failed start */
    int64_t real_bytes; /* the card's, where total_bytes is pretended by CUWHY_GPU_MEMORY */
};

struct own_evidence {
    int64_t bytes; /* the ledger's total on the device */
    int64_t blocks;
    int64_t managed_bytes;
    int64_t largest_bytes;
    int64_t largest_owner;
    int64_t largest_kind;
    struct share shares[OWNER_COUNT];
    int64_t share_count;
    struct site sites[SITE_LIMIT]; /* largest first */
    int64_t site_count;
    struct site handle_site; /* with the most live handles, which are its blocks */
    int64_t idle_pool_bytes; /* reserved by stream-ordered pools, and not in use */
    int64_t unplaced_bytes;  /* in large blocks whose stacks found no room */
};

/* Tensors, and where they were made. */
struct pool_line {
    struct site site;    /* its blocks are the tensors */
    struct site loop;    /* the place that called the model; outside a model, the same place */
    char model_line[96]; /* inside the model, the innermost line of an installed package */
    int64_t is_in_model;
    int64_t role;
};

/* A loop whose floor has risen more than once. */
struct growing_loop {
    /* What its earlier steps still hold. If the model itself seems to keep that, its `loop` is the
     * line inside the model. */
    struct pool_line kept;
    struct growth growth;
    int64_t floor_bytes; /* all that it held when its last step began */
    int64_t floor_tensors;
    int64_t step_bytes; /* what that step has made and still holds */
};

/* The pool that refused, or else the largest on the device. Its owner is UNKNOWN if there is none
 * that the shim has seen into. Only the view POOL_TENSORS has more than the figures. */
struct pool_evidence {
    struct pool_figures figures;
    int64_t is_on; /* CUWHY_POOLS */
    /* Of the trigger TRIGGER_POOL. If it was not, the framework did not even ask. */
    int64_t was_refused_by_driver;
    int64_t
        records_graph; /* 0 if the refused thread is known to keep nothing for a backward pass */
    /* These two are known where the request was the pool's, also if it came as a failed call. */
    int64_t phase;
    struct pool_line refused;  /* in the backward pass, the line that called it */
    struct pool_line lines[6]; /* by own line and role, largest first */
    int64_t line_count;
    struct growing_loop growing[3]; /* those that hold most first */
    int64_t growing_count;
    struct pool_line stranded; /* what a step that was refused earlier still holds */
    /* Weights, gradients or optimizer state that are still alive, though a model has run since and
     * their line has made more. */
    struct pool_line superseded;
    struct segment_map segments;
    struct pool_line pinning; /* the largest tensor in the worst segment, without its figures */
    struct tensor_holding holdings[256]; /* largest first */
    int64_t holding_count;
};

struct host_evidence {
    int64_t total_bytes;
    int64_t available_bytes;
    int64_t swap_total_bytes;
    int64_t swap_free_bytes;
    int64_t overcommit_mode;
    int64_t commit_limit_bytes;
    int64_t committed_bytes;
    int64_t cgroup_version;
    int64_t cgroup_limit_bytes; /* of the level, up the tree, with the least room */
    int64_t cgroup_used_bytes;  /* less the file cache, which the kernel can drop */
    char cgroup_path[160];
    int64_t address_limit_bytes;
    int64_t mapped_bytes;
    int64_t resident_bytes;
    int64_t data_limit_bytes;
    int64_t data_bytes;
    int64_t memlock_limit_bytes;
    int64_t pinned_bytes;
    int64_t pinned_blocks;
    int64_t file_limit;
    int64_t open_files;
    int64_t threads; /* of this process */
    int64_t oom_kills;
    char oom_file[256]; /* that counts them: the cgroup's, or else the whole host's */
    int64_t shm_free_bytes;
    int64_t is_wsl;
    int64_t unthrottled_bytes; /* the least room under a cgroup's memory.high */
};

struct library_file {
    int64_t library;
    int64_t version;
    char path[256];
};

struct software_evidence {
    int64_t cuda_version;    /* the newest that the driver supports, as VERSION() */
    char driver_version[24]; /* of libcuda */
    char kernel_version[24]; /* of the kernel module */
    int64_t observed;        /* bits by enum library: at least one call was seen */
    int64_t frameworks;      /* bits by enum cuwhy_owner: loaded */
    struct library_file files[LIBRARY_FILE_LIMIT];
    int64_t file_count;
};

/* An argument that belongs to another GPU than the current one. */
struct misplaced_evidence {
    char argument[24];
    int64_t is_handle;
    int64_t device;
    struct site made;
};

/* The root of the failures that were unhandled when this one came. */
struct earlier_evidence {
    int64_t id;
    char call[56];
    char cause[24];
    int64_t purpose;
    int64_t age_ns;
    int64_t is_likely;    /* its cause is not certain */
    int64_t was_outlived; /* GPU work has followed it */
};

struct start_evidence {
    int64_t init_code; /* of the last cuInit */
    int64_t init_pid;  /* of the ancestor that had started CUDA when it forked */
    struct site init_site;
    int64_t visible_devices; /* to CUDA */
    int64_t node_devices;    /* to NVML, which ignores CUDA_VISIBLE_DEVICES */
    int64_t device_files;
    char denied_file[32]; /* one that we may not open */
    int64_t switch_files; /* NVSwitches in /dev */
    int64_t in_container;
};

/* A launch that may have caused a fault. */
struct fault_candidate {
    int64_t symbol_at; /* of a kernel, in the fault's symbols */
    char work[32];     /* of all else, the driver's call */
    char call[56];     /* the outermost call around it */
    struct site site;
    int64_t stream;         /* its handle; 1 is the legacy stream, and 2 a thread's default one */
    int64_t later_launches; /* on that stream, until the fault was seen */
    int64_t is_favoured;    /* such kernels are known for this assert */
};

struct assert_evidence {
    char place[96]; /* file:line */
    char function[96];
    char condition[200];
};

struct fault_evidence {
    char first_call[56]; /* the first that returned a sticky status */
    int64_t code;
    struct line kernels[LINE_LIMIT]; /* the last that were launched, newest first */
    int64_t kernel_count;
    struct assert_evidence assertion;
    int64_t marks;          /* enum marks; UNKNOWN also where the driver takes none */
    int64_t lacks_launches; /* the guilty one may be none of the candidates */
    struct fault_candidate candidates[FAULT_CANDIDATE_LIMIT];
    int64_t candidate_count;
    char symbols[8192]; /* mangled, with a blank after each */
};

/* The Xid errors of this process's GPUs since it began, the earliest first. Of one that repeats,
 * the first and the last are here. They may be another process's. */
struct xid_evidence {
    struct xid_event {
        int64_t number;
        int64_t device;
        int64_t time_ns;
    } events[16];
    int64_t count;
};

/* A launch at which the GPU may stand. */
struct unfinished_launch {
    char name[192]; /* a kernel's symbol, or else the call's name; empty if it is not known */
    int64_t is_kernel;
    struct site site;
};

#define UNFINISHED_LIMIT 16

/* GPU work that stands still. */
struct hang_evidence {
    int64_t state; /* enum watch_state */
    int64_t lasted_ns;
    int64_t device;
    struct unfinished_launch launches[UNFINISHED_LIMIT]; /* the oldest first, each place once */
    int64_t launch_count;
    int64_t all_count;     /* of such launches, repeats and those that are left out included */
    int64_t marks_all;     /* CUWHY_MARKS is `all` */
    char waiting_call[56]; /* in which a thread waits for it */
    struct site waiting_site;
    int64_t alike_count; /* other processes of the run that stand still in the same way */
};

/* A sublibrary of cuDNN. */
struct library_part {
    char name[48];
    char path[256]; /* empty if it is nowhere */
    int64_t version;
    int64_t is_loaded;
    int64_t is_elsewhere; /* than the library that loads it, once links are followed */
};

/* This thread's last large answer to a workspace query. */
struct workspace_evidence {
    int64_t bytes;
    char algorithm[32];
    char frugal_algorithm[32];
};

struct cache_evidence {
    char path[256];
    char trouble[64];
};

/* The file system that an exception or a bus error points to, if any does. */
struct storage_evidence {
    char mount[160];
    int64_t total_bytes;
    int64_t free_bytes; /* to a user who is not root */
    int64_t free_files;
};

/* Stands for a line break in an exception's message, as a text has no control characters. */
#define MESSAGE_BREAK " \xe2\x86\xb5 "

/* An exception of Python or C++. */
struct exception {
    char type[96];      /* "KeyError", "torch.OutOfMemoryError"; of C++, mangled */
    char message[1280]; /* with secrets masked, and without the frames of a worker's traceback */
    struct site site;   /* where it was raised; if it quotes a worker's traceback, in the worker */
    int64_t is_cause;   /* of the one before it in a chain, rather than only its context */
};

/* How Python ended of an exception. */
enum exception_end {
    EXCEPTION_UNCAUGHT,
    EXCEPTION_ENDED_WORKER, /* multiprocessing printed it, and ended the worker */
    EXCEPTION_EXITED,       /* its handler exited, with a status other than 0 */
};

/* The last exception. A process that then exits with 0, as `python -i` may, has survived it. */
struct exception_evidence {
    int64_t time_ns;
    int64_t end;
    struct exception chain[4]; /* the last first; of a longer chain, the last is its root */
    int64_t chain_count;       /* 0 if there was none */
    struct storage_evidence storage;
};

/* The signal that ended the process. One that the program survived is never recorded. */
struct signal_evidence {
    int64_t time_ns;
    int64_t number;
    int64_t code;    /* si_code, if the kernel raised it, as for a fault or a terminal's Ctrl-C */
    int64_t address; /* of a fault */
    int64_t sender_pid; /* if a process sent it: maybe this one; 0 if outside its PID namespace */
    char sender_name[32];
    int64_t tid;
    char thread_name[16];
    struct site site;        /* where that thread was */
    struct exception thrown; /* the C++ exception that std::terminate was called for */
    struct storage_evidence storage;
};

/* How the process ended, where that is the incident. */
struct end_evidence {
    int64_t signal;    /* that ended it */
    int64_t status;    /* that it exited with */
    int64_t oom_kills; /* counted in host.oom_file since it began */
    /* These are never stored, and are 0 unless they are known. */
    int64_t is_commands;   /* this is the end of `cuwhy run`'s command, which has no trace */
    int64_t lacks_ranks;   /* some of its job have no trace */
    int64_t is_time_limit; /* it came at the end time that Slurm had given the job */
};

/* The names of a recovery's steps. A framework's is its owner's ID. */
#define STEP_CALLBACKS "callbacks"
#define STEP_DRIVER "driver"
#define STEP_HEAP "heap"
#define STEP_WAIT "wait"
#define STEP_SPILL "spill"
#define STEP_SHARED "other-thread"

struct recovery_step {
    char name[16];
    int64_t bytes; /* freed, or spilled */
    char note[96]; /* what kept it from working; of a wait, how long and for whom */
};

struct recovery_evidence {
    int64_t is_on; /* these four are the settings */
    int64_t headroom_bytes;
    int64_t wait_ns;
    int64_t spill_bytes;
    int64_t is_cured;
    int64_t time_ns;
    struct recovery_step steps[STEP_LIMIT];
    int64_t step_count;
};

struct evidence {
    int64_t trigger;
    int64_t time_ns;
    int64_t pid;
    int64_t tid;
    struct call_evidence call;
    struct call_evidence inner;
    char arguments[768];
    int64_t lacks_object; /* a handle or buffer among them is null, or was never made */
    struct site site;
    struct line driver_log[LINE_LIMIT];
    int64_t driver_log_count;
    struct device_evidence device;
    struct own_evidence own;
    struct pool_evidence pool;
    struct host_evidence host;
    struct software_evidence software;
    struct start_evidence start;
    struct fault_evidence fault;
    struct xid_evidence xids;
    struct misplaced_evidence misplaced;
    struct hang_evidence hang;
    struct earlier_evidence earlier;
    struct recovery_evidence recovery;
    struct end_evidence end;
    struct exception_evidence exception;
    struct signal_evidence signal;
    struct wait_evidence wait;
    struct workspace_evidence workspace;
    struct cache_evidence cache; /* the JIT's */
    int64_t asked_device;        /* the ordinal among the arguments */
    int64_t tensor_elements;     /* of the largest among the arguments */
    char message[400];           /* the library's own */
    struct library_part parts[PART_LIMIT];
    int64_t part_count;
    struct line variables[VARIABLE_LIMIT]; /* NAME=value */
    int64_t variable_count;
};

#endif
