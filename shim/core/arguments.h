/* The argument lists of the call table, parsed. Every argument is one machine word, in a register
 * or on the stack, so one wrapper per count serves all rows. Of a narrower one, only the low bits
 * mean anything. Pure. */
#ifndef SHIM_CORE_ARGUMENTS_H
#define SHIM_CORE_ARGUMENTS_H

#include "core/call_row.h"

#include <stddef.h>

#define WORD_LIMIT 23

typedef uintptr_t word;

/* x86-64 passes an ncclUniqueId on the stack, and what follows it in registers. aarch64 passes a
 * pointer to it, in its turn. */
#if defined(__x86_64__)
#define ID_IS_ON_STACK true
#else
#define ID_IS_ON_STACK false
#endif

/* X(kind, its word in the table) */
#define ARGUMENT_KINDS(X)                                                           \
    X(PTR, ptr)         /* opaque */                                                \
    X(OUT, out)         /* receives what the call makes */                          \
    X(SUBJECT, subject) /* the address or object that the call acts on */           \
    X(HANDLE, handle)   /* of cuBLAS or cuDNN */                                    \
    X(BUFFER, buffer)   /* device memory that the call reads or writes */           \
    X(STREAM, stream)                                                               \
    X(KERNEL, kernel)                                                               \
    X(DEVICE, device)                                                               \
    X(TEXT, text)                                                                   \
    X(BYTE, byte)                                                                   \
    X(SHORT, short)                                                                 \
    X(INT, int)                                                                     \
    X(LONG, long)                                                                   \
    X(FLAGS, flags)                                                                 \
    X(BYTES, bytes)         /* the size that is asked for */                        \
    X(ROWS, rows)           /* multiplies it */                                     \
    X(SPAN, span)           /* a size that is no request for memory */              \
    X(WORKSPACE, workspace) /* a workspace's size */                                \
    X(ARRAY, array)         /* CUDA_ARRAY_DESCRIPTOR */                             \
    X(ARRAY3D, array3d)     /* CUDA_ARRAY3D_DESCRIPTOR */                           \
    X(LEVELS, levels)       /* of a mipmap */                                       \
    X(PLACEMENT, placement) /* CUmemAllocationProp */                               \
    X(CONFIG, config)       /* CUlaunchConfig */                                    \
    X(EXTENT, extent)       /* cudaExtent by value: three words on the stack */     \
    X(TYPE, type)           /* cudaDataType */                                      \
    X(LAYOUT, layout)       /* cuBLASLt's matrix layout */                          \
    X(TENSOR, tensor)       /* cuDNN's descriptors */                               \
    X(DIM, dim)             /* one of a tensor's sizes */                           \
    X(DIMS, dims)           /* all of them; the argument before it says how many */ \
    X(FILTER, filter)                                                               \
    X(CONVOLUTION, convolution)                                                     \
    X(PLAN, plan)                                                                   \
    X(ID, id)             /* ncclUniqueId by value */                               \
    X(IDS, ids)           /* an array of them */                                    \
    X(RANKS, ranks)       /* how many */                                            \
    X(RANK, rank)         /* its own, a root or a peer */                           \
    X(ELEMENTS, elements) /* how many */                                            \
    X(ELEMENT, element)   /* ncclDataType_t */                                      \
    X(REDUCTION, reduction)                                                         \
    X(FORWARD, forward) /* cuDNN's three sets of algorithms */                      \
    X(BACKDATA, backdata)                                                           \
    X(BACKFILTER, backfilter)

enum argument_kind {
#define X(kind, name) ARGUMENT_##kind,
    ARGUMENT_KINDS(X)
#undef X
    ARGUMENT_KIND_COUNT
};

struct signature {
    uint8_t word_count;
    uint8_t kinds[WORD_LIMIT];
    uint8_t firsts[ARGUMENT_KIND_COUNT]; /* by kind: one more than its first position */
};

struct signature signature_of(const struct call_row *row);
/* The position of the first argument of a kind, or -1. */
static inline int signature_find(const struct signature *signature, enum argument_kind kind)
{
    return signature->firsts[kind] - 1;
}
void argument_name(const struct call_row *row, int position, char *buffer, size_t size);

#endif
