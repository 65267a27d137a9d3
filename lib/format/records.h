/* The records that are stored as tagged fields, and their tables. docs/trace-format.md lists the
 * tags. A tag is never reused or given another meaning. */
#ifndef LIB_FORMAT_RECORDS_H
#define LIB_FORMAT_RECORDS_H

#include "format/evidence.h"
#include "format/fields.h"
#include "format/watch.h"

struct process_record {
    int64_t pid;
    int64_t parent_pid;
    int64_t started_ns; /* since 1970: the time that all others in the trace count from */
    char host[72];
    char run[96]; /* the same for all processes of one run */
    char writer[24];
    char pid_space[80]; /* the boot and the PID namespace in which `pid` means this process */
    char command[2048];
    struct line variables[VARIABLE_LIMIT];
    int64_t variable_count;
    int64_t is_stand_in; /* 1 if `cuwhy run` wrote this for a command that left no trace */
    int64_t tells_end;   /* 1 if its writer records exceptions, signals and work after failures */
};

struct module_record {
    int64_t id;
    char path[1024];
    char build_id[80];
};

struct device_record {
    int64_t ordinal;
    char name[64];
    char uuid[48];
    int64_t total_bytes;
    int64_t baseline_bytes; /* in use on the card just after our first context was made */
    int64_t real_bytes;     /* the card's, where total_bytes is pretended by CUWHY_GPU_MEMORY */
};

struct python_line_record {
    int64_t id;
    char file[512];
    char function[128];
    int64_t line;
};

#define HOLDING_LIMIT 1024

enum pool_moment {
    POOL_NOW,
    POOL_AT_PEAK, /* of its allocated bytes */
};

/* The last for a device, an owner and a moment holds. */
struct pool_record {
    int64_t time_ns;
    int64_t device;
    int64_t moment;
    struct pool_figures figures;
    struct segment_map segments;
    struct tensor_holding
        holdings[HOLDING_LIMIT]; /* largest first; the figures' roles count the rest too */
    int64_t holding_count;
};

/* The warning that a loop is filling the card. */
struct leak_record {
    int64_t time_ns;
    int64_t device;
    struct site site;
    int64_t kept_bytes;
    int64_t step_bytes;
    int64_t left_steps;
    int64_t left_ns;
    int64_t limit_bytes;     /* the pool's own, if that is what it will meet */
    int64_t pretended_bytes; /* the card's size, if that is pretended */
};

struct pool_sample {
    struct pool_figures figures;
    int64_t high_bytes; /* the most that was allocated since the last sample */
    struct tensor_holding
        lines[6]; /* by own line and role, largest first, each under its largest stack */
    int64_t line_count;
};

struct sample_record {
    int64_t time_ns;
    int64_t device;
    int64_t used_bytes; /* on the card, by all processes */
    int64_t high_bytes; /* the most that the ledger held since the device's last sample */
    struct share shares[OWNER_COUNT]; /* what the ledger holds now */
    int64_t share_count;
    int64_t host_available_bytes;
    int64_t resident_bytes;
    struct pool_sample pools[2];
    int64_t pool_count;
};

struct checkpoint_record {
    int64_t time_ns;
    int64_t folded_blocks; /* alive, and left out for want of room */
    int64_t folded_bytes;
    int64_t failures; /* all so far, those whose incidents were left out included */
};

struct loss_record {
    int64_t kind;    /* enum loss */
    int64_t time_ns; /* when it first happened */
};

struct exit_record {
    int64_t time_ns;
    int64_t status;
    int64_t failures;
};

struct reaped_record {
    int64_t status; /* these two, of the process that `cuwhy run` started itself */
    int64_t signal;
    int64_t run_failed;
    int64_t time_ns;        /* of its end, likewise only of that one */
    int64_t oom_kills;      /* counted in its host record's file, since that record */
    int64_t command_status; /* these two, of whatever `cuwhy run` started */
    int64_t command_signal;
};

extern const struct field xid_fields[];
extern const struct field process_fields[], module_fields[], device_fields[], checkpoint_fields[],
    exit_fields[], reaped_fields[], account_fields[], site_account_fields[], python_line_fields[],
    sample_fields[], loss_fields[];
extern const struct field evidence_fields[], software_fields[], host_fields[], line_fields[],
    share_fields[];
extern const struct field communicator_fields[], communicator_record_fields[], wait_fields[];
extern const struct field exception_fields[], signal_fields[];
extern const struct field site_fields[], holding_fields[], pool_figures_fields[],
    pool_line_fields[], growing_loop_fields[], pool_evidence_fields[], pool_sample_fields[],
    pool_record_fields[], leak_fields[];

#endif
