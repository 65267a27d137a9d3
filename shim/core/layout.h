/* The offsets that the assembly shares with C. bindings.c and routes.c check them. */
#ifndef SHIM_CORE_LAYOUT_H
#define SHIM_CORE_LAYOUT_H

#define BINDING_LIMIT 2048
#define BINDING_BYTES 128 /* its first word is the wrapper to jump to */
#define STUB_BYTES 16

/* For the fast wrappers of x86-64. wrappers.c checks these. */
#define BINDING_REAL 8
#define BINDING_ATTENTION_MASK 40
#define THREAD_OUTER_FRAME 8
#define THREAD_OUTER_CALLER 16
#define THREAD_OUTER 24
#define THREAD_ATTENTION 32
#define THREAD_IN_DRIVER 36
#define REGISTER_WORDS 6
#define STACKED_WORD_LIMIT 17
#define FAST_WRAPPER_BYTES 384

#define ROUTE_START 0
#define ROUTE_LENGTH 8
#define ROUTE_BINDING 16
#define ROUTE_NEXT 24

#endif
