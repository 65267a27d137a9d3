/* Whose code a Python file is, by its path. Pure. The line that stands for a stack is the
 * innermost of the user's; failing that, of a package; failing that, of a framework. */
#ifndef LIB_CUDA_PYTHON_FILES_H
#define LIB_CUDA_PYTHON_FILES_H

#include <stdbool.h>

enum python_file {
    PYTHON_FRAMEWORK, /* or Python's own library, or generated code */
    PYTHON_PACKAGE,   /* any other that was installed */
    PYTHON_USER,
};

enum python_file python_file_sort(const char *path);
/* An installed function's code stays until Python ends. A module's own goes once it is imported,
 * and generated code and the user's may go at any time. */
bool python_code_lasts(const char *path, const char *function);
/* "Keras" for a file of that package. NULL unless a framework's file gives the package a name. */
const char *python_package_name(const char *path);

#endif
