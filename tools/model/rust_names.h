/* Rust's symbols, in the legacy and the v0 scheme. */
#ifndef TOOLS_MODEL_RUST_NAMES_H
#define TOOLS_MODEL_RUST_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* Replaces a symbol of Rust's with its name in the source. Any other stays, and gives false. */
bool rust_names_demangle(char *name, size_t size);

#endif
