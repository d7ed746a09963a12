/* Real work for Mesa: it draws off screen, through OSMesa. */
#include "../../api/probe.h"

#include <GL/osmesa.h>
#include <stddef.h>

enum {
    SIDE = 128
};

/* Counts the pixels of a triangle. */
EXPORT(work) {
    static GLuint pixels[SIDE * SIDE];
    int lit = 0;
    OSMesaContext context = OSMesaCreateContext(OSMESA_RGBA, NULL);
    if (!context || !OSMesaMakeCurrent(context, pixels, GL_UNSIGNED_BYTE, SIDE, SIDE))
        return 0;
    glClear(GL_COLOR_BUFFER_BIT);
    glBegin(GL_TRIANGLES);
    glVertex2f(-1, -1);
    glVertex2f(1, -1);
    glVertex2f(0, 1);
    glEnd();
    glFinish();
    for (int i = 0; i < SIDE * SIDE; i++)
        lit += pixels[i] != 0;
    return lit;
}
