/* Lists on which a node's processes tell each other how much GPU memory they hold. An entry is a
 * read lock on a range of /dev: any user may take one, it stands in nobody's way, leaves no file
 * and ends with the process, however that ends. Callers serialize their use of one board. No
 * allocation. */
#ifndef SHIM_INTERVENE_BOARD_H
#define SHIM_INTERVENE_BOARD_H

#include "base/sys.h"

/* The numbers of lists: this many are for waiters, and as many after those for --gpu-memory. */
#define BOARD_LISTS (INT64_C(1) << 18)

struct board {
    struct owned_fd fd;
    /* A plain lock goes as soon as its process closes any descriptor of /dev. A lasting one stays,
     * but needs Linux 3.15, and a forked child must close the board. */
    bool is_lasting;
};

/* Does nothing if it is open. A board that had to be opened again has lost its entries. */
bool board_open(struct board *board);
/* Sets this process's entry, rounded up to MiB. With 0 bytes it has none. */
bool board_publish(const struct board *board, int64_t list, int64_t bytes);
/* Steps to the next entry above *pid, which starts at 0. Those made through this board are not
 * seen. */
bool board_next(const struct board *board, int64_t list, int64_t *pid, int64_t *bytes);

#endif
