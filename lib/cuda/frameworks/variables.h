/* The frameworks' variables that both their advice and the tables of `explain` name. */
#ifndef LIB_CUDA_FRAMEWORKS_VARIABLES_H
#define LIB_CUDA_FRAMEWORKS_VARIABLES_H

#define JAX_FRACTION "XLA_CLIENT_MEM_FRACTION"
#define JAX_OLD_FRACTION "XLA_PYTHON_CLIENT_MEM_FRACTION"
#define JAX_PREALLOCATE "XLA_PYTHON_CLIENT_PREALLOCATE"

#define TENSORFLOW_GROWTH "TF_FORCE_GPU_ALLOW_GROWTH"

/* A log's settings have each option of PyTorch's allocator by itself, and each that its
 * out-of-memory message offers. */
#define PYTORCH_EXPANDABLE "expandable_segments"
#define PYTORCH_MAX_SPLIT "max_split_size_mb"
#define PYTORCH_OFFERS "offers "

#endif
