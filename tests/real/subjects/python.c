/* Real work for CPython, with numpy, ssl, hashlib and a thread that stays asleep. */
#include <Python.h>

#include "../../api/probe.h"

static const char script[] =
    "import hashlib, numpy, ssl, threading, time\n"
    "threading.Thread(target=time.sleep, args=[999]).start()\n"
    "ssl.create_default_context(capath='/')\n"
    "square = numpy.arange(40000.).reshape(200, 200) % 7\n"
    "answer = hashlib.sha256((square @ square).tobytes()).digest()[0] + 1\n";

EXPORT(work) {
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    PyConfig_SetBytesString(&config, &config.home, "/usr");
    if ((!Py_IsInitialized() && PyStatus_Exception(Py_InitializeFromConfig(&config))) ||
        PyRun_SimpleString(script))
        return 0;
    return (int)PyLong_AsLong(PyObject_GetAttrString(PyImport_AddModule("__main__"), "answer"));
}
