/* The module that each context gets: one CPython, behind one function. */
#include <Python.h>

#include "python.h"

static PyObject *start(void) {
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    PyConfig_SetBytesString(&config, &config.home, PYTHON_HOME);
    if (PyStatus_Exception(Py_InitializeFromConfig(&config)) || PyRun_SimpleString("import numpy"))
        return NULL;
    return PyModule_GetDict(PyImport_AddModule("__main__"));
}

char *python_evaluate(const char *expression) {
    static PyObject *globals;
    if (!globals && !(globals = start()))
        return NULL;
    PyObject *value = PyRun_String(expression, Py_eval_input, globals, globals);
    PyObject *text = value ? PyObject_Str(value) : NULL;
    const char *bytes = text ? PyUnicode_AsUTF8(text) : NULL;
    char *answer = bytes ? strdup(bytes) : NULL;
    if (!bytes)
        PyErr_Print();
    Py_XDECREF(text);
    Py_XDECREF(value);
    return answer;
}
