/* malloc and free as programs use them: mostly small blocks, of which some live long. */
#include <stdint.h>
#include <stdlib.h>

int mix_run(void);

enum {
    LIVE = 2048,
    PAIRS = 200000
};

static size_t size_from(uint32_t bits) {
    uint32_t percent = bits % 100;
    return 8 + bits / 100 %
                   (percent < 70   ? 120
                    : percent < 95 ? 1000
                    : percent < 99 ? 8000
                                   : 64000);
}

int mix_run(void) {
    char *blocks[LIVE] = {0};
    uint64_t state = 1;
    int is_right = 1;
    for (int i = 0; is_right && i < PAIRS; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        char **block = &blocks[(state >> 20) % (i % 4 ? 64 : LIVE)];
        free(*block);
        if ((is_right = (*block = malloc(size_from((uint32_t)(state >> 32)))) != NULL))
            **block = 1;
    }
    for (int i = 0; i < LIVE; i++)
        free(blocks[i]);
    return is_right;
}
