/* The cnn sublibrary's release, which the build sets to an older one for mixed-cudnn/. */
#include "dnn.h"

#ifndef CUSIM_CNN_VERSION
#define CUSIM_CNN_VERSION DNN_VERSION
#endif

cudnnStatus_t cudnnCnnVersionCheck(void)
{
    return cudnnGetVersion() == CUSIM_CNN_VERSION ? CUDNN_STATUS_SUCCESS
                                                  : CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH;
}
