/* embedder LIBPYTHON SOURCE...: uses CUDA, and only then loads Python, out of everyone's sight.
 * Each source gets an interpreter of its own, and can call nothing but allocate(). */
#include "../scenarios/common.h"

#include <dlfcn.h>

static void *python;

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CALL(type, name, ...) ((type(*)())dlsym(python, name))(__VA_ARGS__)

static void allocate(void)
{
    static size_t bytes = 2 << 20;
    void *block;
    MUST(cudaMalloc(&block, bytes += 512));
    MUST(cudaFree(block));
}

static void *allocate_for_python(void *self, void *nothing)
{
    (void)self;
    (void)nothing;
    allocate();
    return CALL(void *, "PyLong_FromLong", 0L);
}

static void run(const char *source)
{
    static struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *help;
    } method = {"allocate", allocate_for_python, 4 /* METH_NOARGS */, NULL};
    CALL(void, "Py_Initialize");
    void *function = CALL(void *, "PyCFunction_NewEx", &method, NULL, NULL);
    void *module = CALL(void *, "PyImport_AddModule", "__main__");
    MUST(CALL(int, "PyObject_SetAttrString", module, "allocate", function));
    MUST(CALL(int, "PyRun_SimpleStringFlags", source, NULL));
    allocate();
    CALL(void, "Py_Finalize");
}

int main(int count, char **words)
{
    allocate();
    for (int i = 2; i < count; i++) {
        python = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
        MUST(!python);
        run(words[i]);
        allocate();
        dlclose(python);
        allocate();
    }
    return 0;
}
