#include "format/record_kinds.h"

#include "base/text.h"
#include "format/records.h"

#define ID_BYTES sizeof(uint64_t)
#define BLOCK_BYTES sizeof(struct cuwhy_block)
#define COUNTED_BYTES sizeof(struct cuwhy_counted)
#define INCIDENT_BYTES sizeof(struct cuwhy_incident_prefix)
#define TALLY_BYTES sizeof(struct cuwhy_tally)
#define KIND(type, fixed_bytes, fields, at_checkpoint, on_full_disk, may_be_overwritten) \
    [CUWHY_RECORD_##type] = {fields, fixed_bytes, CHECKPOINT_##at_checkpoint,            \
                             FULL_DISK_##on_full_disk, may_be_overwritten}

/* clang-format off */
static const struct record_kind kinds[] = {
    /*   type          fixed part      fields               checkpoint  full disk  overwritten */
    KIND(PROCESS,      0,              process_fields,      COPIES,     TRIES,     false),
    KIND(MODULE,       0,              module_fields,       COPIES,     TRIES,     false),
    KIND(STACK,        ID_BYTES,       NULL,                COPIES,     HOLDS,     false),
    KIND(ALLOCATE,     BLOCK_BYTES,    NULL,                DROPS,      GIVES_UP,  false),
    KIND(FREE,         BLOCK_BYTES,    NULL,                DROPS,      GIVES_UP,  false),
    KIND(COUNTED,      COUNTED_BYTES,  NULL,                DROPS,      GIVES_UP,  false),
    KIND(INCIDENT,     INCIDENT_BYTES, evidence_fields,     SELECTS,    NEEDS,     false),
    KIND(TALLY,        TALLY_BYTES,    NULL,                DROPS,      NEEDS,     true),
    KIND(LIBRARIES,    0,              software_fields,     COPIES,     TRIES,     false),
    KIND(CHECKPOINT,   0,              checkpoint_fields,   DROPS,      TRIES,     false),
    KIND(ACCOUNT,      0,              account_fields,      DROPS,      TRIES,     false),
    KIND(CARRIED,      BLOCK_BYTES,    NULL,                DROPS,      TRIES,     false),
    KIND(DEVICE,       0,              device_fields,       COPIES,     TRIES,     false),
    KIND(EXIT,         0,              exit_fields,         DROPS,      TRIES,     true),
    KIND(REAPED,       0,              reaped_fields,       DROPS,      TRIES,     false),
    KIND(XIDS,         0,              xid_fields,          DROPS,      TRIES,     false),
    KIND(STDERR,       0,              NULL,                DROPS,      TRIES,     false),
    KIND(HOST,         0,              host_fields,         COPIES,     TRIES,     false),
    KIND(SITE,         0,              site_account_fields, DROPS,      TRIES,     false),
    KIND(HEADROOM,     0,              line_fields,         COPIES,     TRIES,     false),
    KIND(PYTHON_LINE,  0,              python_line_fields,  COPIES,     HOLDS,     false),
    KIND(PYTHON_STACK, ID_BYTES,       NULL,                COPIES,     HOLDS,     false),
    KIND(SAMPLE,       0,              sample_fields,       THINS,      GIVES_UP,  false),
    KIND(WATCH,        0,              watch_fields,        DROPS,      TRIES,     false),
    KIND(THREADS,      0,              threads_fields,      DROPS,      GIVES_UP,  false),
    KIND(COMMUNICATOR, 0,       communicator_record_fields, DROPS,      GIVES_UP,  false),
    KIND(LOSS,         0,              loss_fields,         COPIES,     TRIES,     false),
    KIND(POOL,         0,              pool_record_fields,  DROPS,      GIVES_UP,  false),
    KIND(LEAK,         0,              leak_fields,         COPIES,     TRIES,     false),
    KIND(EXCEPTION,    0,              exception_fields,    COPIES,     NEEDS,     false),
    KIND(SIGNAL,       0,              signal_fields,       COPIES,     NEEDS,     false),
};
/* clang-format on */

const struct record_kind *record_kind_of(uint8_t type)
{
    return &kinds[type < COUNT_OF(kinds) ? type : 0];
}
