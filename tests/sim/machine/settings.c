#include "settings.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct settings settings;

static const char *text_of(const char *variable, const char *fallback)
{
    const char *text = getenv(variable);
    return text ? text : fallback;
}

/* A test with a mistyped setting would prove the wrong thing, so it ends here. */
static _Noreturn void reject(const char *variable)
{
    fprintf(stderr, "simulated GPU: bad value in %s\n", variable);
    abort();
}

/* Reads a number, and steps over the separator that must follow unless the text ends. */
static size_t next_number(const char *variable, const char **text, char separator)
{
    char *end;
    size_t value = strtoull(*text, &end, 10);
    if (end == *text || (*end && *end != separator))
        reject(variable);
    *text = *end ? end + 1 : end;
    return value;
}

static size_t number_of(const char *variable, const char *fallback)
{
    const char *text = text_of(variable, fallback);
    return next_number(variable, &text, '\0');
}

static void read_cards(void)
{
    const char *text = text_of("CUSIM_DEVICES", "8192");
    while (*text) {
        size_t bytes = next_number("CUSIM_DEVICES", &text, ',') * MIB;
        if (settings.card_count == MAX_CARDS || bytes <= settings.reserved_bytes)
            reject("CUSIM_DEVICES");
        settings.card_bytes[settings.card_count++] = bytes;
    }
}

static void read_graphics(void)
{
    const char *text = text_of("CUSIM_GRAPHICS", "");
    while (*text) {
        if (settings.graphics_count == MAX_HOLDERS)
            reject("CUSIM_GRAPHICS");
        struct holder *holder = &settings.graphics[settings.graphics_count++];
        holder->pid = (int)next_number("CUSIM_GRAPHICS", &text, ':');
        holder->bytes = next_number("CUSIM_GRAPHICS", &text, ',') * MIB;
    }
}

static void read_mig_slice(void)
{
    size_t bytes = number_of("CUSIM_MIG_MIB", "0") * MIB;
    if (bytes == 0)
        return;
    if (bytes + settings.reserved_bytes > settings.card_bytes[0])
        reject("CUSIM_MIG_MIB");
    settings.whole_card_bytes = settings.card_bytes[0];
    settings.card_bytes[0] = bytes + settings.reserved_bytes;
}

/* As in "0=1G,1=512MB". */
static void read_mps_limits(void)
{
    static const char variable[] = "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT";
    settings.mps = number_of("CUSIM_MPS", "0");
    for (int device = 0; settings.mps && device < MAX_CARDS; device++)
        settings.mps_limit_bytes[device] = number_of("CUSIM_MPS_LIMIT_MIB", "0") * MIB;
    const char *text = settings.mps ? text_of(variable, "") : "";
    while (*text) {
        size_t device = next_number(variable, &text, '=');
        char *unit;
        size_t count = strtoull(text, &unit, 10);
        if (device >= MAX_CARDS || (*unit != 'M' && *unit != 'G'))
            reject(variable);
        /* A client can only lower the daemon's limit. */
        size_t bytes = count * (*unit == 'G' ? 1024 * MIB : MIB);
        if (!settings.mps_limit_bytes[device] || bytes < settings.mps_limit_bytes[device])
            settings.mps_limit_bytes[device] = bytes;
        text = unit + strcspn(unit, ",");
        text += *text == ',';
    }
}

static void read_capability(void)
{
    static const char variable[] = "CUSIM_COMPUTE_CAPABILITY";
    const char *text = text_of(variable, "9.0");
    settings.capability_major = (int)next_number(variable, &text, '.');
    settings.capability_minor = (int)next_number(variable, &text, '\0');
}

static void read_faults(void)
{
    size_t loss = number_of("CUSIM_GPU_LOST", "0");
    if (loss > LOST_AT_SYNCHRONIZATION)
        reject("CUSIM_GPU_LOST");
    settings.loss = (enum loss)loss;
    settings.lost_card = getenv("CUSIM_LOST_CARD") ? (int)number_of("CUSIM_LOST_CARD", "") : -1;
    settings.missing_status = (int)number_of("CUSIM_MISSING_STATUS", "1008");
    settings.fault_status = (int)number_of("CUSIM_FAULT_STATUS", "710");
    settings.xid = (int)number_of("CUSIM_XID", "0");
    settings.xid_path = text_of("CUSIM_XID_FILE", "");
    settings.stream_writes = number_of("CUSIM_STREAM_WRITES", "1");
    settings.ecc_errors = number_of("CUSIM_ECC_ERRORS", "0");
    settings.driver_mismatch = number_of("CUSIM_DRIVER_MISMATCH", "0");
    settings.needs_jit_cache = number_of("CUSIM_JIT_CACHE", "0");
    settings.forced_failures = text_of("CUSIM_FAIL", "");
}

static void read_settings(void)
{
    /* The reserved memory and the context's cost were measured on an H200 with driver 580. */
    settings.reserved_bytes = number_of("CUSIM_RESERVED_MIB", "615") * MIB;
    settings.context_bytes = number_of("CUSIM_CONTEXT_MIB", "530") * MIB;
    settings.function_bytes = number_of("CUSIM_FUNCTION_MIB", "0") * MIB;
    settings.hidden_bytes = number_of("CUSIM_HIDDEN_MIB", "0") * MIB;
    settings.compute_mode = (int)number_of("CUSIM_COMPUTE_MODE", "0");
    settings.driver_version = (int)number_of("CUSIM_DRIVER_VERSION", "13000");
    settings.unified = number_of("CUSIM_UNIFIED", "0");
    settings.numa = number_of("CUSIM_NUMA", "0");
    settings.unprivileged = number_of("CUSIM_UNPRIVILEGED", "0");
    settings.crowd_count = (unsigned)number_of("CUSIM_CROWD", "0");
    settings.quiet_limit_bytes = number_of("CUSIM_QUIET_LIMIT_MIB", "0") * MIB;
    settings.pools_keep = number_of("CUSIM_POOLS_KEEP", "0");
    settings.pinned_limit_bytes = number_of("CUSIM_PINNED_MIB", "0") * MIB;
    settings.driver_release = text_of("CUSIM_DRIVER_RELEASE", "580.0.0");
    settings.nvml_pids = text_of("CUSIM_NVML_PIDS", "own");
    settings.state_path = text_of("CUSIM_STATE", "");
    settings.nccl_folder = text_of("CUSIM_NCCL_DIR", "/tmp");
    settings.nccl_message = text_of("CUSIM_NCCL_MESSAGE", "");
    read_cards();
    read_mig_slice();
    read_mps_limits();
    read_capability();
    read_graphics();
    read_faults();
}

const struct settings *settings_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &settings;
}

int settings_forced_status(const char *call)
{
    const char *text = settings_get()->forced_failures;
    while (*text) {
        const char *name = text;
        size_t length = strcspn(name, "=");
        if (!name[length])
            reject("CUSIM_FAIL");
        text += length + 1;
        int status = (int)next_number("CUSIM_FAIL", &text, ',');
        if (strlen(call) == length && memcmp(call, name, length) == 0)
            return status;
    }
    return 0;
}

bool settings_jit_cache_is_broken(void)
{
    if (!settings_get()->needs_jit_cache || strcmp(text_of("CUDA_CACHE_DISABLE", ""), "1") == 0)
        return false;
    char in_home[PATH_MAX];
    snprintf(in_home, sizeof in_home, "%s/.nv/ComputeCache", text_of("HOME", ""));
    const char *path = text_of("CUDA_CACHE_PATH", in_home);
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == EACCES;
    return !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
           access(path, R_OK | W_OK | X_OK) != 0;
}

int settings_instance_of(int card)
{
    return card == 0 && settings_get()->whole_card_bytes ? MIG_INSTANCE : card;
}

void settings_uuid(int card, unsigned char uuid[UUID_BYTES])
{
    /* Bytes above 127 catch readers that print a signed char. */
    for (int i = 0; i < UUID_BYTES; i++)
        uuid[i] = (unsigned char)(0xc0 + card + 0x11 * i);
}

void settings_uuid_text(int card, char text[UUID_TEXT_SIZE])
{
    unsigned char uuid[UUID_BYTES];
    settings_uuid(card, uuid);
    int length = snprintf(text, UUID_TEXT_SIZE, "%s", card == MIG_INSTANCE ? "MIG" : "GPU");
    for (int i = 0; i < UUID_BYTES; i++) {
        const char *dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "";
        length += snprintf(text + length, UUID_TEXT_SIZE - length, "%s%02x", dash, uuid[i]);
    }
}
