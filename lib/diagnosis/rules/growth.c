/* Rules about a program that fills the device by a mistake of its own, rather than by its size. */
#include "diagnosis/rules.h"

#include <string.h>

/* Fewer steps than this are a set-up. A site that has rested for more than a few was a warm-up. */
#define LEAK_STEPS 16
#define LEAK_IDLE_STEPS 3
/* A thread or a stream may each have a handle. A framework that makes more says so in its file. */
#define CUBLAS_HANDLES_FOR_LEAK 48
#define CUDNN_HANDLES_FOR_LEAK 256
/* A program may keep a handle for each stream, and few use more streams than this. */
#define MOST_STREAMS 64
/* Most of it lies in its streams, which the ledger can't size. */
#define CUDNN_HANDLE_BYTES (8 * MIB)

bool rule_memory_leak(const struct facts *facts, struct verdict *verdict)
{
    const struct own_evidence *own = &facts->evidence->own;
    const struct site *site = &own->sites[0];
    /* Under an allocator the driver sees only its cache grow, as it does in any healthy run. */
    if (!facts->device_is_full || own->site_count == 0 ||
        owner_allocator(site->owner) != ALLOCATOR_NONE || site->steps < LEAK_STEPS ||
        !KNOWN(site->idle_steps) || site->idle_steps > LEAK_IDLE_STEPS ||
        site->bytes < facts->evidence->device.total_bytes / 4 ||
        facts->need_bytes > site->bytes / 4 || site->bytes < facts_others_bytes(facts))
        return false;
    note_shared_blame(facts, verdict);
    verdict->likely = true;
    FIX(verdict, "Free what is allocated at %s%s", site,
        UNLESS_NAMED(site, "; cuwhy report names the line"));
    blame_site(verdict, "leak", site);
    return CONCLUDE(verdict, CAUSE_MEMORY_LEAK,
                    "%s has grown in each of %s steps while other memory was freed, and now holds "
                    "%s in %s allocations",
                    site, site->steps, AS_BYTES(site->bytes), site->blocks);
}

static int64_t cudnn_handles_for_leak(const struct evidence *evidence)
{
    int64_t least = CUDNN_HANDLES_FOR_LEAK;
    EACH_FRAMEWORK (framework) {
        if (framework_is_loaded(framework, evidence))
            least = max_of(least, framework->cudnn_handles_for_leak);
    }
    return least;
}

/* That is how the libraries are meant to be used, so it is no leak. */
static bool explain_handle_per_thread(const struct facts *facts, int64_t bytes,
                                      struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct site *site = &evidence->own.handle_site;
    if (bytes < evidence->device.total_bytes / 4)
        return false;
    verdict->likely = true;
    blame_site(verdict, "made", site);
    FIX(verdict, "Use the GPU from fewer threads, or have them share a few handles");
    return CONCLUDE(verdict, CAUSE_WORKLOAD_TOO_LARGE,
                    "%s threads each have a %s handle from %s, and those hold about %s",
                    site->blocks, owner_name(site->owner), site, AS_BYTES(bytes));
}

bool rule_handle_leak(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct site *site = &evidence->own.handle_site;
    bool is_cudnn = site->owner == CUWHY_OWNER_CUDNN;
    int64_t least = is_cudnn ? cudnn_handles_for_leak(evidence) : CUBLAS_HANDLES_FOR_LEAK;
    int64_t bytes =
        facts_share_bytes(facts, site->owner) + (is_cudnn ? site->blocks * CUDNN_HANDLE_BYTES : 0);
    bytes = min_of(bytes, facts->occupancy.own_bytes + facts->occupancy.unexplained_bytes);
    bool fails_there = evidence->site.stack == site->stack;
    if (!facts->device_is_full || site->blocks < least || !facts_would_fit_with(facts, bytes) ||
        bytes < facts_others_bytes(facts) ||
        (!fails_there && bytes < evidence->device.total_bytes / 4))
        return false;
    if (site->blocks <= evidence->host.threads)
        return explain_handle_per_thread(facts, bytes, verdict);
    verdict->likely = bytes < evidence->device.total_bytes / 2 ||
                      site->blocks <= max_of(MOST_STREAMS, 2 * evidence->host.threads);
    blame_site(verdict, "leak", site);
    FIX(verdict, "Create one handle and reuse it, or call %s on each",
        is_cudnn ? "cudnnDestroy" : "cublasDestroy");
    return CONCLUDE(verdict, CAUSE_HANDLE_LEAK,
                    "%s %s handles were made at %s and never destroyed; they hold about %s",
                    site->blocks, owner_name(site->owner), site, AS_BYTES(bytes));
}

bool rule_workspace_too_large(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct workspace_evidence *workspace = &evidence->workspace;
    /* An allocator rounds up. So small a workspace is not what is wrong with a full card. */
    int64_t excess_bytes = facts->need_bytes - workspace->bytes;
    if (!facts->device_is_full || evidence->call.purpose != PURPOSE_DEVICE_MEMORY ||
        workspace->bytes < 32 * MIB || excess_bytes < 0 || excess_bytes > 2 * MIB ||
        strcmp(workspace->algorithm, workspace->frugal_algorithm) == 0)
        return false;
    /* A small one may be only the last straw. Inside a pool, the tensors tell what filled it. */
    bool is_small = workspace->bytes < evidence->device.total_bytes / 20;
    if (is_small && facts->pool)
        return false;
    /* A workspace that is fair for the card fails too where neighbours have taken most of it. */
    int64_t others_bytes = facts_others_bytes(facts);
    verdict->likely =
        is_small || others_bytes > max_of(workspace->bytes, facts->occupancy.own_bytes);
    note_shared_blame(facts, verdict);
    FIX(verdict, "Use the algorithm %s, which needs no workspace, or limit the search to %s",
        workspace->frugal_algorithm, AS_BYTES(evidence->device.free_bytes));
    return CONCLUDE(verdict, CAUSE_WORKSPACE_TOO_LARGE,
                    "the convolution algorithm %s wants a workspace of %s, and GPU %s has %s free",
                    workspace->algorithm, AS_BYTES(workspace->bytes), evidence->device.ordinal,
                    AS_BYTES(evidence->device.free_bytes));
}
