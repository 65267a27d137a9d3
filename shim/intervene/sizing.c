/* The arithmetic of headroom. */
#include "intervene/sizing.h"

int64_t sizing_total_for(double fraction, int64_t free_bytes, int64_t total_bytes,
                         int64_t headroom_bytes)
{
    double pool_bytes = fraction * (double)total_bytes;
    double most_bytes = (double)(free_bytes - headroom_bytes);
    /* A pool that would have to lose more than half is left to the driver's own refusals. */
    if (pool_bytes <= most_bytes || most_bytes < pool_bytes / 2)
        return total_bytes;
    return max_of((int64_t)(most_bytes / fraction), 0);
}

double sizing_parse_fraction(const char *text)
{
    double fraction = text_read_decimal(&text);
    return fraction < 0 || *text || fraction > 1 ? 0 : fraction;
}
