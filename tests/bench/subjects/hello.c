/* A program that does next to nothing, for the benchmarks that time a start. */
#include <stdio.h>

int main(void) {
    return puts("hello") == EOF;
}
