/* What the rules share. A rule that finds evidence for its cause fills the verdict and returns
 * true; otherwise it leaves the verdict alone. rules.def has their order. */
#ifndef LIB_DIAGNOSIS_RULES_H
#define LIB_DIAGNOSIS_RULES_H

#include "cuda/frameworks/framework.h"
#include "cuda/names.h"
#include "cuda/status.h"
#include "diagnosis/blame.h"
#include "diagnosis/occupancy.h"
#include "diagnosis/statements.h"

/* What follows from the evidence, worked out once. */
struct facts {
    const struct evidence *evidence;
    const struct call_evidence *refused; /* the driver call inside, or else the call itself */
    enum status_class meaning;           /* of that call's status */
    enum status_class outer_meaning;
    enum status_class start_meaning; /* why CUDA didn't start, if this failure is about that */
    bool out_of_memory;              /* of any kind */
    bool wants_device_memory;
    bool device_is_full; /* that memory was refused, and too little was free */
    int64_t need_bytes;  /* asked for, or else the most that such a call is known to take */
    bool need_is_exact;
    struct occupancy occupancy;
    const struct pool_evidence *pool; /* if the request was that pool's own; else NULL */
    bool sees_tensors;                /* of the evidence's pool, whoever asked */
    bool pool_is_capped;              /* it refused by a limit of its own, not the driver's */
    bool cap_can_rise;                /* and the card has room for a pool that is worth having */
};

struct facts facts_of(const struct evidence *evidence);
/* The advice of the first loaded framework that has any on this topic. */
struct advice facts_advice(const struct facts *facts, enum advice_topic topic);
/* The advice of the framework whose pool is in the evidence, and that pool's name. */
struct advice facts_pool_advice(const struct facts *facts, enum advice_topic topic,
                                struct situation situation);
const char *facts_pool_name(const struct facts *facts);
/* What a pool should leave of the card: the libraries' handles, workspaces and kernels. */
int64_t facts_library_room_bytes(const struct facts *facts);
/* The most that the pool could have of the card as it is now. */
int64_t facts_pool_ceiling_bytes(const struct facts *facts);
bool facts_run_from_python(const struct facts *facts);
const char *facts_variable(const struct facts *facts, const char *name);
/* Whether the variable is set to 1, true or the like. */
bool facts_enabled(const struct facts *facts, const char *name);
int64_t facts_share_bytes(const struct facts *facts, int64_t owner);
/* The owner with the most device memory. */
int64_t facts_main_owner(const struct facts *facts);
/* Whether the request came from this owner's own allocator. */
bool facts_asked_by(const struct facts *facts, int64_t owner);
const struct recovery_step *facts_step(const struct facts *facts, const char *name);
int64_t facts_others_bytes(const struct facts *facts);
/* Whether the call would have fitted, had `bytes` more been free. */
bool facts_would_fit_with(const struct facts *facts, int64_t bytes);
int64_t facts_percent(const struct facts *facts, int64_t bytes);
bool facts_hides_devices(const struct facts *facts); /* CUDA_VISIBLE_DEVICES is empty, or -1 */
bool facts_files_are_short(const struct facts *facts);

typedef bool rule(const struct facts *facts, struct verdict *verdict);
#define RULE(name, triggers) rule rule_##name;
#include "diagnosis/rules.def"
#undef RULE

/* Makes this site the line to change, and has a report show its stack under that label. */
void blame_site(struct verdict *verdict, const char *label, const struct site *site);
/* Whether the kernel's OOM killer ended the process, or a worker. SIGKILL alone doesn't show it. */
bool shows_oom_kill(const struct end_evidence *end, const struct host_evidence *host);

/* For a process that could not load libcuda. It is true, for a rule to return. */
bool explain_absent_driver(const struct evidence *evidence, struct verdict *verdict);
/* Whether cuBLAS and cuBLASLt are loaded from different releases of one major version. */
bool cublas_is_mixed(const struct software_evidence *software);

/* Says so if the call would have fitted without the neighbours. */
void note_shared_blame(const struct facts *facts, struct verdict *verdict);
/* Confirms an earlier-error by its Xid. */
void note_program_xid(const struct facts *facts, struct verdict *verdict);
/* Lists what the evidence speaks against. */
void note_ruled_out(const struct facts *facts, struct verdict *verdict);

/* Adds up the largest sites that have the place of the one at `index`. False if an earlier one has
 * that place. */
bool sum_sites_of_place(const struct own_evidence *own, int64_t index, struct site *sum);

/* Inside a pool. */
int64_t role_bytes_of(const struct pool_figures *figures, enum tensor_role role);
/* The line that holds most in that role, or NULL. */
const struct pool_line *pool_role_line(const struct pool_evidence *pool, enum tensor_role role);
/* Free bytes that can't go back to the driver. The request must be the pool's. */
int64_t pool_trapped_bytes(const struct facts *facts);
/* A loop that holds much of the pool in tensors that get longer, and not more; or NULL. */
const struct growing_loop *pool_lengthening_loop(const struct facts *facts);
/* Takes the certainty from a verdict, and says why, unless this owner's tensors were seen. */
void note_unseen_leak(const struct facts *facts, int64_t owner, struct verdict *verdict);

/* The room under the tightest limit on host memory, or UNKNOWN. */
int64_t host_room_bytes(const struct host_evidence *host);
bool host_limit_is_near(const struct host_evidence *host);

/* Fixes that depend on the framework: advice.c */
bool pool_grows(const struct facts *facts, int64_t owner);
void advise_smaller_pool(const struct facts *facts, int64_t owner, int64_t fitting_bytes,
                         struct verdict *verdict);
void advise_flush(int64_t owner, struct verdict *verdict);
/* Adds to any fix the setting of cuwhy's that could get the run through. */
void advise_recovery(const struct facts *facts, struct verdict *verdict);

#endif
