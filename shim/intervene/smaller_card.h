/* The books of a card that CUWHY_GPU_MEMORY makes smaller: what this process holds there, contexts
 * and code included, and what the rest of its run does. Other runs' memory doesn't count. Called on
 * any thread, without the shim's lock, and only if that setting is on. No allocation. */
#ifndef SHIM_INTERVENE_SMALLER_CARD_H
#define SHIM_INTERVENE_SMALLER_CARD_H

#include "format/records.h"

/* How much of the time NVML may take, to tell what a context holds beside the ledger. */
enum freshness {
    FRESH_ENOUGH,
    FRESH_NEAR_LIMIT,
    FRESH_NOW,
};

/* `run` is the run's ID. The caller holds the lock. */
void smaller_card_start(const char *run);
/* Whether the device is larger than the limit. The others below need that to be so. */
bool smaller_card_applies(int64_t device);
int64_t smaller_card_real_bytes(int64_t device);
/* Negative where code that was loaded has taken the run past the limit. */
int64_t smaller_card_free_bytes(int64_t device);
/* The same, as if no request of this process were under way. */
int64_t smaller_card_free_without_claims(int64_t device);
/* What the run's other processes hold: all together, and the least that one does, or 0. */
int64_t smaller_card_others_bytes(int64_t device, int64_t *least_bytes);
/* Counts a request that is under way, or with negative bytes no longer does. */
void smaller_card_claim(int64_t device, int64_t bytes);
void smaller_card_measure(int64_t device, enum freshness freshness);
/* A context has been made, and is not yet in the ledger. */
void smaller_card_note_context(int64_t device);
/* Tells the run's other processes of what has changed in the ledger. */
void smaller_card_publish(void);
/* What the whole run holds on the card with this UUID. It needs no CUDA. */
int64_t smaller_card_used_bytes(const char *uuid);
/* Makes a failure's evidence that of the smaller card, unless the real one is the fuller. */
void smaller_card_amend(struct device_evidence *device);
void smaller_card_reset_in_child(void);

/* What a context takes on Hopper. It stands in where NVML doesn't tell. */
#define USUAL_CONTEXT_BYTES (INT64_C(530) << 20)

#endif
