/* Lays a pool's tensors over the driver's blocks that it has reserved, to find its free pieces. */
#include "ledger/tensor_summary.h"

#include "base/sys.h"
#include "base/text.h"
#include "ledger/ledger.h"

enum span_kind {
    SPAN_BLOCK,
    SPAN_MAPPING,
    SPAN_TENSOR,
};

struct span {
    uint64_t address;
    uint64_t bytes : 45;
    uint64_t is_captured : 1;
    uint64_t kind : 2;
    uint64_t stack : 16;
};

static bool is_before(const struct span *a, const struct span *b)
{
    return a->address != b->address ? a->address < b->address : a->kind < b->kind;
}

static void sift(struct span *spans, size_t at, size_t count)
{
    struct span moved = spans[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(&spans[child], &spans[child + 1]);
        if (!is_before(&moved, &spans[child]))
            break;
        spans[at] = spans[child];
    }
    spans[at] = moved;
}

/* Not qsort, which may call malloc under the shim's lock. */
static void sort(struct span *spans, size_t count)
{
    for (size_t at = count / 2; at-- > 0;)
        sift(spans, at, count);
    while (count > 1) {
        struct span largest = spans[0];
        spans[0] = spans[--count];
        spans[count] = largest;
        sift(spans, 0, count);
    }
}

/* Only counts them if `spans` is NULL. */
static size_t list_segments(const struct pool *pool, struct span *spans)
{
    size_t count = 0;
    const struct cuwhy_block *block;
    for (size_t at = 0; (block = ledger_next_of_any_kind(&at));) {
        bool is_mapping = block->kind == BLOCK_MAPPING;
        const struct cuwhy_block *memory =
            is_mapping ? ledger_find(CUWHY_BLOCK_PHYSICAL, block->link) : block;
        if (!memory || memory->owner != pool->owner || memory->device != pool->device ||
            !(is_mapping || block->kind == CUWHY_BLOCK_DEVICE))
            continue;
        if (spans)
            spans[count] = (struct span){block->key, block->bytes,
                                         !!(memory->flags & CUWHY_BLOCK_CAPTURED), is_mapping, 0};
        count++;
    }
    return count;
}

static int64_t trapped_bytes(const struct segment *segment)
{
    return segment->tensors ? segment->bytes - segment->live_bytes : 0;
}

static void keep_if_bad(struct segment_map *map, struct segment segment)
{
    int64_t at = map->worst_count;
    while (at > 0 && trapped_bytes(&map->worst[at - 1]) < trapped_bytes(&segment))
        at--;
    if (at == COUNT_OF(map->worst) || !trapped_bytes(&segment))
        return;
    map->worst_count = min_of(map->worst_count + 1, COUNT_OF(map->worst));
    memmove(&map->worst[at + 1], &map->worst[at], (map->worst_count - 1 - at) * sizeof(segment));
    map->worst[at] = segment;
}

/* Takes in the segment that begins at `at`, and returns the first span past it. Mappings that touch
 * are one segment, which can give back each of them that no tensor reaches into. */
static const struct span *add_segment(const struct span *at, const struct span *last,
                                      struct segment_map *map, int64_t *largest_free_bytes)
{
    const struct span *first = at;
    struct segment segment = {0};
    uint64_t end = first->address + first->bytes;
    uint64_t free_from = first->address;
    uint64_t largest_tensor_bytes = 0;
    int64_t releasable_bytes = 0;
    const struct span *piece = first;
    for (at++;; at++) {
        bool is_inside = at < last && at->kind == SPAN_TENSOR && at->address < end;
        if (!is_inside && free_from <= piece->address) {
            releasable_bytes += (int64_t)piece->bytes;
            map->captured_bytes += piece->is_captured ? (int64_t)piece->bytes : 0;
        }
        if (at < last && at->kind == SPAN_MAPPING && first->kind == SPAN_MAPPING &&
            at->address == end) {
            piece = at;
            end += at->bytes;
            continue;
        }
        int64_t gap_bytes = (int64_t)((is_inside ? at->address : end) - free_from);
        segment.largest_free_bytes = max_of(segment.largest_free_bytes, gap_bytes);
        if (!is_inside)
            break;
        free_from = at->address + at->bytes;
        segment.live_bytes += (int64_t)at->bytes;
        segment.tensors++;
        if (at->bytes > largest_tensor_bytes) {
            largest_tensor_bytes = at->bytes;
            segment.stack = at->stack;
        }
    }
    segment.bytes = (int64_t)(end - first->address);
    map->count++;
    map->releasable_bytes += releasable_bytes;
    map->trapped_bytes += max_of(trapped_bytes(&segment) - releasable_bytes, 0);
    *largest_free_bytes = max_of(*largest_free_bytes, segment.largest_free_bytes);
    keep_if_bad(map, segment);
    return at;
}

void segments_map(const struct pool *pool, struct segment_map *map, int64_t *largest_free_bytes)
{
    size_t count = list_segments(pool, NULL);
    size_t bytes = (count + pool->tensors) * sizeof(struct span);
    struct span *spans = count ? sys_map(bytes) : NULL;
    if (!spans)
        return;
    list_segments(pool, spans);
    const struct tensor *tensor;
    for (size_t at = 0; (tensor = tensor_table_next(&at));) {
        if (tensor->pool == tensors_pool_index(pool))
            spans[count++] = (struct span){tensor->address, tensor->bytes, false, SPAN_TENSOR,
                                           tensor->site / SITE_KIND_COUNT};
    }
    sort(spans, count);
    map->count = map->releasable_bytes = map->captured_bytes = map->trapped_bytes =
        map->worst_count = 0;
    *largest_free_bytes = 0;
    for (const struct span *at = spans; at < spans + count;)
        at = at->kind == SPAN_TENSOR ? at + 1
                                     : add_segment(at, spans + count, map, largest_free_bytes);
    sys_unmap(spans, bytes);
}
