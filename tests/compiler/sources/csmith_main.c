/* `csmith_main MICROSECONDS NUMBER...` runs programs, each in a process of its own with that much CPU time. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

extern int (*const programs[])(void);
static uint64_t checksum;

void add_to_checksum(uint64_t value) {
    checksum = (checksum ^ value ^ checksum >> 29) * 0x9e3779b97f4a7c15 + 1;
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        if (fork() == 0) {
            setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = atoi(argv[1])}, NULL);
            programs[atoi(argv[i])]();
            return printf("%s checksum %" PRIx64 "\n", argv[i], checksum) < 0;
        }
        int status;
        wait(&status);
        if (status != 0) dprintf(1, "%s status %d\n", argv[i], status);
    }
}
