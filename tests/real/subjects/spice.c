/* Real work for ngspice: it simulates a resistor that charges a capacitor. */
#include "../../api/probe.h"

#include <stdbool.h>
#include <stdio.h>

#include <ngspice/sharedspice.h>

static int ignore_text(char *text, int id, void *user) {
    return text && id && user;
}

static int ignore_exit(int status, NG_BOOL unloads, NG_BOOL quits, int id, void *user) {
    return status && unloads && quits && id && user;
}

/* The millivolts on a capacitor after one time constant. */
EXPORT(work) {
    char lines[][32] = {"a filter",    "v1 in 0 dc 5",    "r1 in out 1k",
                        "c1 out 0 1u", ".tran 1u 1m uic", ".end"};
    char *circuit[] = {lines[0], lines[1], lines[2], lines[3], lines[4], lines[5], NULL};
    ngSpice_Init(ignore_text, ignore_text, ignore_exit, NULL, NULL, NULL, NULL);
    if (ngSpice_Circ(circuit) || ngSpice_Command((char[]){"run"}))
        return 0;
    pvector_info voltage = ngGet_Vec_Info((char[]){"out"});
    return voltage ? (int)(voltage->v_realdata[voltage->v_length - 1] * 1000) : 0;
}
