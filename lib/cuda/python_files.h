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
/* In a package, or in Python's own library. */
bool python_file_is_installed(const char *path);
/* "Keras" for a file of that package. NULL unless a framework's file gives the package a name. */
const char *python_package_name(const char *path);

#endif
