#include "diagnosis/python_files.h"

#include "base/text.h"

#include <string.h>

static const char *const frameworks[] = {
    "torch/",         "torchvision/", "triton/",          "jax/",   "jaxlib/",   "cupy/",  "cupyx/",
    "cupy_backends/", "tensorflow/",  "tensorflow_core/", "keras/", "tf_keras/", "caffe/", "numpy/",
};

enum python_file python_file_sort(const char *path)
{
    const char *package = strstr(path, "/site-packages/");
    package = package ? package : strstr(path, "/dist-packages/");
    if (!package) {
        bool is_given = strstr(path, "/lib/python3") || strstr(path, "/lib64/python3") ||
                        strstr(path, "/torchinductor_") || text_starts_with(path, "<frozen ") ||
                        text_starts_with(path, "<eval_with_key>");
        return is_given ? PYTHON_FRAMEWORK : PYTHON_USER;
    }
    package = strchr(package + 1, '/') + 1;
    for (size_t i = 0; i < COUNT_OF(frameworks); i++) {
        if (text_starts_with(package, frameworks[i]))
            return PYTHON_FRAMEWORK;
    }
    return PYTHON_PACKAGE;
}
