#include "stacks/python/objects.h"

#include "base/text.h"
#include "stacks/python/api.h"

void *python_get(void *object, const char *name)
{
    void *key = object ? python_api.Py_BuildValue("s", name) : NULL;
    void *value = key ? python_api.PyObject_GenericGetAttr(object, key) : NULL;
    python_api.PyErr_Clear();
    python_api.Py_DecRef(key);
    if (value != python_api.none)
        return value;
    python_api.Py_DecRef(value);
    return NULL;
}

void *python_follow(void *object, const char *name)
{
    void *value = python_get(object, name);
    python_api.Py_DecRef(object);
    return value;
}

int64_t python_take_number(void *object)
{
    int64_t number =
        python_is(object, python_api.PyLong_Type) ? python_api.PyLong_AsLongLong(object) : -1;
    python_api.PyErr_Clear();
    python_api.Py_DecRef(object);
    return number;
}

void *python_encode(void *string)
{
    void *bytes = string ? python_api.PyUnicode_AsEncodedString(string, "utf-8", "replace") : NULL;
    python_api.PyErr_Clear();
    return bytes;
}

void python_take_text(void *object, char *buffer, size_t size)
{
    void *bytes = python_encode(object);
    text_copy(buffer, size, bytes ? python_api.PyBytes_AsString(bytes) : "");
    text_clean(buffer);
    python_api.Py_DecRef(bytes);
    python_api.Py_DecRef(object);
}

bool python_is(void *object, const void *wanted)
{
    void *type = object ? python_api.PyObject_Type(object) : NULL;
    bool is = type && python_api.PyType_IsSubtype(type, wanted);
    python_api.Py_DecRef(type);
    return is;
}

void *python_module(const char *name)
{
    return python_api.PyDict_GetItemString(python_api.PyImport_GetModuleDict(), name);
}
