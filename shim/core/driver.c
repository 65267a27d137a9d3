#include "core/driver.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/captures.h"
#include "cuda/abi.h"

#include <stdatomic.h>
#include <unistd.h>

static const struct {
    char name[39];
    uint8_t during_capture;
} questions[] = {
#define X(name, capture, parameters) {#name, ASK_##capture},
    DRIVER_FUNCTIONS(X)
#undef X
};

static void *_Atomic functions[DRIVER_FUNCTION_COUNT];
static atomic_bool found;
static atomic_int init_pid; /* of the process in which cuInit first ran, or last succeeded */
static atomic_bool is_inherited;

__attribute__((noinline, cold)) static bool find_all(void)
{
    struct module driver;
    if (!modules_find_name("libcuda.so", &driver))
        return false;
    for (int i = 0; i < DRIVER_FUNCTION_COUNT; i++)
        functions[i] = module_symbol(&driver, questions[i].name, NULL);
    found = true;
    return true;
}

ALWAYS_INLINE void *driver_find(enum driver_function function)
{
    if (is_inherited || (questions[function].during_capture == ASK_NEVER && captures_active()))
        return NULL;
    return found || find_all() ? functions[function] : NULL;
}

static int find_current_context(void **context)
{
    driver_cuCtxGetCurrent *function = driver_find(DRIVER_cuCtxGetCurrent);
    if (!function)
        return DRIVER_MISSING;
    driver_current_context = function;
    return function(context);
}

driver_cuCtxGetCurrent *_Atomic driver_current_context = find_current_context;

static void exchange_capture_mode(int *mode)
{
    driver_cuThreadExchangeStreamCaptureMode *exchange =
        driver_find(DRIVER_cuThreadExchangeStreamCaptureMode);
    if (exchange)
        exchange(mode);
}

/* Always, and not only while a capture is counted: another thread may begin one at any moment. */
int driver_relax_capture(void)
{
    int mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    exchange_capture_mode(&mode);
    return mode;
}

void driver_restore_capture(int mode)
{
    exchange_capture_mode(&mode);
}

void driver_forget_functions(void)
{
    found = false;
    driver_current_context = find_current_context;
}

int driver_version(void)
{
    static atomic_int known;
    int version;
    if (DRIVER_CALL(cuDriverGetVersion, &version) == 0)
        known = version;
    return known;
}

void driver_note_init_begins(void)
{
    int nobody = 0;
    atomic_compare_exchange_strong(&init_pid, &nobody, getpid());
    driver_look_for_fork();
}

void driver_note_init_succeeded(void)
{
    init_pid = getpid();
    is_inherited = false;
}

void driver_reset_in_child(void)
{
    is_inherited = init_pid != 0;
    driver_current_context = find_current_context;
}

void driver_look_for_fork(void)
{
    if (init_pid && init_pid != getpid())
        is_inherited = true;
}
