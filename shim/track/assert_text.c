#include "track/assert_text.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/keep_errno.h"
#include "cuda/asserts.h"

#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* So that a template's declaration leaves room for the condition after it. */
#define PIECE_BYTES 2048
#define TRY_LIMIT 1000

typedef int print_function(FILE *stream, const char *format, va_list arguments);

static print_function *_Atomic next_print;
/* Not the shim's lock, whose release may write the trace: the driver's thread must not wait. */
static atomic_bool is_busy;
static char line[2 * PIECE_BYTES];
static struct assert_evidence first;
static atomic_bool has_first;

static bool try_to_enter(void)
{
    for (int i = 0; i < TRY_LIMIT; i++) {
        if (!atomic_exchange(&is_busy, true))
            return true;
        sched_yield();
    }
    return false;
}

static void add_piece(const char *format, va_list arguments)
{
    KEEP_ERRNO;
    if (!try_to_enter())
        return;
    size_t used = strlen(line);
    vsnprintf(line + used, min_of(PIECE_BYTES, (int64_t)(sizeof(line) - used)), format, arguments);
    has_first = has_first || asserts_parse(line, &first);
    if (has_first || strchr(line, '\n') || strlen(line) + 1 == sizeof(line))
        line[0] = '\0';
    is_busy = false;
}

static int print(FILE *stream, const char *format, va_list arguments)
{
    if (stream == stderr && !has_first) {
        va_list copy;
        va_copy(copy, arguments);
        add_piece(format, copy);
        va_end(copy);
    }
    return atomic_load(&next_print)(stream, format, arguments);
}

/* The loader protects the whole pages of this segment once it has filled them in. */
static bool is_protected(const struct module *module, uintptr_t page, uintptr_t page_bytes)
{
    for (const ElfW(Phdr) *at = module->headers; at < module->headers + module->header_count;
         at++) {
        uintptr_t start = module->bias + at->p_vaddr;
        if (at->p_type == PT_GNU_RELRO)
            return page >= (start & -page_bytes) && page < ((start + at->p_memsz) & -page_bytes);
    }
    return false;
}

static void redirect(const struct module *driver, void **slot)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    uintptr_t page = (uintptr_t)slot & -page_bytes;
    bool must_open = is_protected(driver, page, page_bytes);
    if (must_open && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) != 0)
        return;
    /* A slot that is not yet bound leads to the loader, which would overwrite it. */
    next_print = module_has_address(driver, (uintptr_t)*slot) ? vfprintf : (print_function *)*slot;
    __atomic_store_n(slot, (void *)print, __ATOMIC_RELEASE);
    if (must_open)
        mprotect((void *)page, page_bytes, PROT_READ);
}

void assert_text_listen(void)
{
    /* Once for each slot: whoever redirects it after us may pass calls on to us. */
    static void **redirected;
    struct module driver;
    void **slot =
        modules_find_name("libcuda.so", &driver) ? module_import_slot(&driver, "vfprintf") : NULL;
    if (!slot || !try_to_enter())
        return;
    if (slot != redirected)
        redirect(&driver, slot);
    redirected = slot;
    has_first = false;
    is_busy = false;
}

bool assert_text_take(struct assert_evidence *assertion)
{
    if (!has_first || !try_to_enter())
        return false;
    *assertion = first;
    has_first = is_busy = false;
    return true;
}
