/* A library to preload into quern, which makes its disk fail. The tests build it.
 *
 * It counts the calls that change or sync files under FAULT_DIR. At call number FAULT_AT:
 *   FAULT=kill   the process is killed, in the middle of the call if that is a write
 *   FAULT=fail   that one call fails with EIO
 *   FAULT=full   from then on nothing can grow, as on a full disk
 * It says "fault!" on stderr when the moment comes.
 *
 * With FAULT_DISK it also keeps, in that folder, what a power cut would leave: each file's contents
 * as of its last sync, under its inode number, and in "names" the folder as of its last sync.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

/* A run's status file is written by the clock and holds no state, so its calls do not count. */
static int watched(const char *path) {
    const char *dir = getenv("FAULT_DIR");
    return dir && !strncmp(path, dir, strlen(dir)) && !strstr(path, "/.quern-run-");
}

static int watched_fd(int fd) {
    char link[64], path[PATH_MAX] = {0};
    sprintf(link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && watched(path);
}

/* Counts a call, and returns whether it must fail. A write gets half of its bytes out first. */
static int fails(int grows, int fd, const void *bytes, size_t count) {
    static long calls;
    const char *fault = getenv("FAULT");
    if (!fault) return 0;
    long call = __atomic_add_fetch(&calls, 1, __ATOMIC_SEQ_CST), at = atol(getenv("FAULT_AT"));
    int full = !strcmp(fault, "full");
    if (call == at) {
        REAL(write)(2, "fault!\n", 7);
        if (bytes) REAL(write)(fd, bytes, count / 2);
        if (!strcmp(fault, "kill")) kill(getpid(), SIGKILL);
    }
    if (full ? call < at || !grows : call != at) return 0;
    errno = full ? ENOSPC : EIO;
    return 1;
}

/* Holds a file open for ever, so that no later file gets its inode number. */
static int pin(const char *path) { return REAL(open64)(path, O_RDONLY); }

static void keep_synced(int fd) {
    const char *disk = getenv("FAULT_DISK");
    char self[64], path[PATH_MAX];
    struct stat status;
    if (!disk || fstat(fd, &status)) return;
    sprintf(self, "/proc/self/fd/%d", fd);
    if (S_ISDIR(status.st_mode)) sprintf(path, "%s/names", disk);
    else sprintf(path, "%s/%lu", disk, (unsigned long)status.st_ino);
    int copy = REAL(open64)(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (S_ISDIR(status.st_mode)) {
        DIR *dir = opendir(self);
        for (struct dirent *entry; (entry = readdir(dir));) {
            sprintf(path, "%s/%s", self, entry->d_name);
            if (stat(path, &status) || !S_ISREG(status.st_mode)) continue;
            pin(path);
            dprintf(copy, "%lu %s\n", (unsigned long)status.st_ino, entry->d_name);
        }
        closedir(dir);
    } else {
        sendfile(copy, pin(self), NULL, status.st_size);
    }
    close(copy);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    int creates = flags & O_CREAT && watched(path) && access(path, F_OK);
    return creates && fails(1, -1, NULL, 0) ? -1 : REAL(open64)(path, flags, mode);
}

ssize_t write(int fd, const void *bytes, size_t count) {
    return watched_fd(fd) && fails(1, fd, bytes, count) ? -1 : REAL(write)(fd, bytes, count);
}

int fsync(int fd) {
    if (!watched_fd(fd)) return REAL(fsync)(fd);
    if (fails(0, -1, NULL, 0)) return -1;
    keep_synced(fd);
    return 0;
}

int rename(const char *from, const char *to) {
    return watched(to) && fails(0, -1, NULL, 0) ? -1 : REAL(rename)(from, to);
}

int linkat(int from_dir, const char *from, int to_dir, const char *to, int flags) {
    if (watched(to) && fails(1, -1, NULL, 0)) return -1;
    return REAL(linkat)(from_dir, from, to_dir, to, flags);
}

int unlink(const char *path) {
    int removes = watched(path) && !access(path, F_OK);
    return removes && fails(0, -1, NULL, 0) ? -1 : REAL(unlink)(path);
}
