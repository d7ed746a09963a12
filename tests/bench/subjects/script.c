/* A Python script that allocates all the time. */
#include <Python.h>

int script_run(void);

static const char script[] =
    "import json\n"
    "rows = [{'id': i, 'name': 'x' * (i % 900), 'tags': list(range(i % 90))} for i in "
    "range(3000)]\n"
    "assert json.loads(json.dumps(rows)) == sorted(rows[::-1], key=lambda row: row['id'])\n";

int script_run(void) {
    PyConfig config;
    if (!Py_IsInitialized()) {
        PyConfig_InitIsolatedConfig(&config);
        PyConfig_SetBytesString(&config, &config.home, "/usr");
        Py_InitializeFromConfig(&config);
    }
    return PyRun_SimpleString(script) == 0;
}
