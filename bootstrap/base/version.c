/* The release's number. */
const char *berth_version(void) {
    return BERTH_RELEASE;
}
