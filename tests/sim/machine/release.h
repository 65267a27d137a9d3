/* Which release the libraries pass for. CUSIM_OLD stands for CUDA 10.0 and older: cudart's first
 * status numbers, and dlsym as the way to the driver. The build may set the two versions. */
#ifndef CUSIM_RELEASE_H
#define CUSIM_RELEASE_H

#if defined(CUSIM_OLD) && !defined(RUNTIME_VERSION)
#define RUNTIME_VERSION 9020
#define DNN_VERSION 7605
#elif !defined(RUNTIME_VERSION)
#define RUNTIME_VERSION 13000
#define DNN_VERSION 91900
#endif

#endif
