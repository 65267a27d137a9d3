/* The ways in by look-up: dlsym and cuGetProcAddress. Both ask the real resolver first, and wrap
 * only what it found. dlclose is here too, to forget what was unloaded. */
#include "entry/bindings.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/driver.h"
#include "cuda/names.h"
#include "entry/nvml.h"
#include "entry/pools/cupy.h"
#include "entry/pools/hooks.h"
#include "entry/pools/jax.h"
#include "stacks/stacks.h"

#include <dlfcn.h>
#include <errno.h>

/* The table has every variant up to this release. A later one may have changed any ABI. */
#define NEWEST_KNOWN_CUDA 13009
#define PER_THREAD_STREAM_FLAG 2

typedef void *dlsym_function(void *handle, const char *name);
typedef int dlclose_function(void *handle);

/* Returned in two registers: an answer, or where dlsym is to jump. */
struct dlsym_outcome {
    void *answer;
    dlsym_function *pass_to;
};

struct dlsym_outcome resolver_dlsym(void *handle, const char *name, uintptr_t caller);

static _Atomic(dlsym_function *) glibc_dlsym;
static _Atomic(dlsym_function *) next_dlsym;
static _Atomic(dlclose_function *) next_dlclose;

void *resolver_real_dlsym(void *handle, const char *name)
{
    if (!glibc_dlsym)
        glibc_dlsym = dlvsym(RTLD_NEXT, "dlsym", GLIBC_BASE);
    /* Before glibc 2.34, libdl may be outside the global scope, or not loaded at all. */
    if (!glibc_dlsym)
        glibc_dlsym = modules_find_symbol("libdl.so", "dlsym");
    if (!glibc_dlsym)
        return NULL;
    /* Volatile, so that this is no tail call: RTLD_NEXT must mean "after the shim". */
    void *volatile answer = atomic_load(&glibc_dlsym)(handle, name);
    return answer;
}

static void *next_definition(const char *name)
{
    void *function = resolver_real_dlsym(RTLD_NEXT, name);
    return function ? function : modules_find_symbol("libdl.so", name);
}

static int close_library(void *handle)
{
    if (!next_dlclose)
        next_dlclose = next_definition("dlclose");
    return next_dlclose ? atomic_load(&next_dlclose)(handle) : -1;
}

void *resolver_in_scope_of(uintptr_t caller, const char *name)
{
    struct module module;
    if (!modules_find_address(caller, &module) || !module.path[0])
        return NULL;
    void *handle = dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;
    void *answer = resolver_real_dlsym(handle, name);
    close_library(handle);
    return answer;
}

static bool is_ours(void *address)
{
    struct module module;
    return modules_find_address((uintptr_t)address, &module) && module_is_shim(&module);
}

/* Leaves a dlerror for the name. A miss of RTLD_NEXT would leave none on an old glibc. */
static void *miss(const char *name)
{
    static void *_Atomic libc;
    if (!libc)
        libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    return resolver_real_dlsym(libc ? libc : RTLD_NEXT, name);
}

/* What the look-up would have given without our exports, with dlerror to match. */
static void *look_past_shim(void *handle, const char *name, uintptr_t caller)
{
    void *answer = atomic_load(&next_dlsym)(handle, name);
    if (!answer || !is_ours(answer))
        return answer;
    answer = resolver_real_dlsym(RTLD_NEXT, name);
    if (!answer && handle == RTLD_DEFAULT)
        answer = resolver_in_scope_of(caller, name);
    return answer ? answer : miss(name);
}

struct next_search {
    const char *name;
    uintptr_t caller;
    bool is_past_caller;
    bool reaches_shim;
};

static bool ends_next_search(const struct module *module, void *context)
{
    struct next_search *search = context;
    if (module_is_shim(module)) {
        search->reaches_shim = search->is_past_caller;
        return true;
    }
    if (search->is_past_caller)
        return module_symbol(module, search->name, NULL);
    search->is_past_caller = module_has_address(module, search->caller);
    return false;
}

/* The program, or an interposer in front of us, must not find our export by RTLD_NEXT: nothing may
 * be behind it. Any other RTLD_NEXT depends on its caller, and only the loader can answer it. */
static bool next_is_shim(const char *name, uintptr_t caller)
{
    struct next_search search = {.name = name, .caller = caller};
    modules_each(ends_next_search, &search);
    return search.reaches_shim;
}

/* cuDNN looks its own names up in its sublibraries. Those calls have passed a wrapper already. */
static bool is_dispatcher(const struct call_row *row, uintptr_t caller)
{
    struct module module;
    return row->library == LIBRARY_CUDNN && modules_find_address(caller, &module) &&
           library_of_path(module.path) == LIBRARY_CUDNN;
}

struct dlsym_outcome resolver_dlsym(void *handle, const char *name, uintptr_t caller)
{
    if (!next_dlsym)
        next_dlsym = next_definition("dlsym");
    if (name && next_dlsym && handle != RTLD_NEXT && handle != RTLD_DEFAULT) {
        if (strcmp(name, JAX_PLUGIN_ENTRY) == 0)
            return (struct dlsym_outcome){
                .answer = jax_wrap_entry(atomic_load(&next_dlsym)(handle, name))};
        cupy_note_lookup(name);
    }
    const struct call_row *row = name ? call_find_symbol(name) : NULL;
    bool is_nvml = name && nvml_is_hooked(name);
    if (!(row || is_nvml) || !next_dlsym || (handle == RTLD_NEXT && !next_is_shim(name, caller)))
        return (struct dlsym_outcome){.pass_to = next_dlsym};
    int error = errno;
    void *real = handle == RTLD_NEXT ? resolver_real_dlsym(RTLD_NEXT, name)
                                     : look_past_shim(handle, name, caller);
    void *answer = is_nvml ? nvml_wrap(name, real) : real;
    if (row && real && !is_dispatcher(row, caller))
        answer = binding_wrap(row, real);
    errno = error;
    return (struct dlsym_outcome){.answer = answer};
}

static bool is_per_thread(const struct call_row *row)
{
    return text_ends_with(row->symbol, "_ptsz") || text_ends_with(row->symbol, "_ptds");
}

/* Of two variants that the version allows, the newer; of twins, the one for this stream mode. */
static bool suits_better(const struct call_row *row, const struct call_row *best, bool per_thread)
{
    if (is_per_thread(row) && !per_thread)
        return false;
    return !best || row->since > best->since || (row->since == best->since && is_per_thread(row));
}

void *resolver_wrap_procedure(const char *name, void *real, int version, uint64_t flags)
{
    const struct call_row *first = call_find_driver_name(name);
    if (!first)
        return real;
    struct module module;
    bool in_module = modules_find_address((uintptr_t)real, &module);
    const struct call_row *best = NULL;
    for (const struct call_row *row = first; row < call_rows + CALL_COUNT; row++) {
        if (row->library != LIBRARY_DRIVER || strcmp(row->name, name) != 0)
            continue;
        /* An export's name settles the ABI, whatever the version. */
        if (in_module && module_symbol(&module, row->symbol, NULL) == real)
            return binding_wrap(row, real);
        if (row->since <= version && suits_better(row, best, flags & PER_THREAD_STREAM_FLAG))
            best = row;
    }
    /* A later release's variant is known too, where it is asked for by the version that brought it.
     */
    bool is_known = best && (version <= NEWEST_KNOWN_CUDA || version == best->since);
    return is_known ? binding_wrap(best, real) : real;
}

__attribute__((visibility("default"))) int dlclose(void *handle)
{
    hooks_forget_functions();
    if (!bindings_exist())
        return close_library(handle);
    uint64_t unloads = modules_unload_count();
    int status = close_library(handle);
    if (modules_unload_count() != unloads) {
        int error = errno;
        bindings_sweep();
        routes_sweep();
        driver_forget_functions();
        stacks_forget_addresses();
        errno = error;
    }
    return status;
}
