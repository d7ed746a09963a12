/* Small system calls, of the kinds that the table passes on and follows. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int files_loop(void);
int files_stat(void);

enum {
    ROUNDS = 500
};

int files_loop(void) {
    char bytes[64] = "";
    struct stat status;
    int file = open("data", O_RDWR | O_CREAT, 0600);
    int is_right = 1;
    for (int i = 0; i < ROUNDS; i++)
        is_right &= pwrite(file, bytes, sizeof bytes, 0) > 0 &&
                    pread(file, bytes, sizeof bytes, 0) > 0 && fstat(file, &status) == 0;
    return is_right & (close(file) == 0);
}

int files_stat(void) {
    struct stat status;
    int is_right = 1;
    for (int i = 0; i < ROUNDS; i++)
        is_right &= stat("settings.ini", &status) == 0;
    return is_right;
}
