/* Where launches block, the guilty one is itself refused, and so gets into no stream's ring. And
 * another thread may meet the fault before it returns. So its context lists a launch for as long as
 * it is under way, and for good if it is refused. Called without the shim's lock, and leaves errno
 * alone. */
#ifndef SHIM_TRACK_BLOCKED_LAUNCHES_H
#define SHIM_TRACK_BLOCKED_LAUNCHES_H

#include "track/streams.h"

/* `stream` may be NULL. Returns NULL if the launch is not listed. */
struct blocked_launch *blocked_launches_begin(const struct stream *stream, word handle,
                                              struct launch launch);
/* After a launch that succeeded has its place in the ring. */
void blocked_launches_end(struct blocked_launch *blocked, int status);

#endif
