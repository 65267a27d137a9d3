#include "track/kernels.h"

#include "base/text.h"
#include "core/driver.h"
#include "core/lock.h"

#include <string.h>

/* Names lie one after another in a ring, where newer ones push out the oldest. */
#define TEXT_BYTES (1024 * KIB)
#define NAME_SLOTS 8192
#define PROBE_LIMIT 8

static char texts[TEXT_BYTES + KERNEL_SYMBOL_BYTES];
static int64_t written_bytes;
static struct name {
    word kernel;
    int64_t at; /* written_bytes, before it was */
} names[NAME_SLOTS];

/* Some libraries ask for a function at every launch. Each slot has the hash of a pair that was
 * named since the last unload. */
#define PAIR_SLOTS 512
static _Atomic uint64_t named_pairs[PAIR_SLOTS];
atomic_uint kernels_unloads;
static atomic_bool nccl_has_kernels;

/* The kernel's own slot, or else a free one, or else the oldest. */
static struct name *slot_of(word kernel)
{
    struct name *oldest = NULL;
    for (size_t probe = 0; probe < PROBE_LIMIT; probe++) {
        struct name *name = &names[(hash_mix(0, kernel) + probe) % NAME_SLOTS];
        if (name->kernel == kernel || !name->kernel)
            return name;
        oldest = oldest && oldest->at < name->at ? oldest : name;
    }
    return oldest;
}

/* The caller holds the lock. */
static const char *kept_name(word kernel)
{
    const struct name *name = slot_of(kernel);
    bool is_kept = name->kernel == kernel && written_bytes - name->at <= TEXT_BYTES;
    return is_kept && kernel ? texts + name->at % TEXT_BYTES : "";
}

static bool is_nccls(const char *name)
{
    return name && strstr(name, "nccl");
}

enum kernel_miss kernels_judge_miss(const char *name)
{
    if (!is_nccls(name))
        return MISS_FAILURE;
    return nccl_has_kernels ? MISS_ANSWER : MISS_PERHAPS_PROBE;
}

void kernels_name(word kernel, const char *name)
{
    if (is_nccls(name))
        nccl_has_kernels = true;
    lock_acquire();
    if (strncmp(kept_name(kernel), name, KERNEL_SYMBOL_BYTES - 1) != 0) {
        char *text = texts + written_bytes % TEXT_BYTES;
        text_copy(text, KERNEL_SYMBOL_BYTES, name);
        *slot_of(kernel) = (struct name){kernel, written_bytes};
        written_bytes += (int64_t)strlen(text) + 1;
    }
    lock_release();
}

static void find_name(word kernel, bool may_ask, char *name, size_t size)
{
    lock_acquire();
    text_copy(name, size, kept_name(kernel));
    lock_release();
    /* A launch takes a CUkernel too, which belongs to no context. */
    const char *asked = NULL;
    if (!name[0] && may_ask && DRIVER_CALL(cuKernelGetName, &asked, (void *)kernel) == 0 && asked)
        text_copy(name, size, asked);
}

__attribute__((noinline)) static void copy_name(word function, word kernel)
{
    char name[KERNEL_SYMBOL_BYTES];
    find_name(kernel, true, name, sizeof(name));
    kernels_name(function, name);
}

void kernels_name_after(word function, word kernel)
{
    uint64_t pair = hash_mix(hash_mix(kernels_unloads, function), kernel);
    _Atomic uint64_t *slot = &named_pairs[pair % PAIR_SLOTS];
    if (!function || atomic_load_explicit(slot, memory_order_relaxed) == pair)
        return;
    *slot = pair;
    copy_name(function, kernel);
}

void kernels_name_launch(const struct launch *launch, bool may_ask, char *name, size_t size)
{
    if (launch->kind == LAUNCH_KERNEL)
        find_name(launch->subject, may_ask && launch->unloads == (uint8_t)kernels_unloads, name,
                  size);
    else
        text_copy(name, size, ((const struct call_row *)launch->subject)->name);
}
