// A disk that can fail, loaded into the server with LD_PRELOAD. It acts only on the files in
// $TEST_DISK/live, and is steered by what else is in $TEST_DISK:
//
//   synced/     gets a copy of each file as it is synced: what a power cut would leave.
//               A file's removal counts as durable at once.
//   cut, fail   lose a byte with each write or sync. The call that takes the last one kills the
//               process, or fails with EIO.
//   full        makes every write fail with ENOSPC.
//   stall       holds up every sync while it exists, and gets a byte when one waits.
//   slow        makes every sync take 0.9 s.
//   careless    makes a sync of the WAL report success and keep nothing.
//   ahead       puts the system clock an hour ahead.
//   behind      puts it an hour back.
//   no-statx    makes statx fail from the start, with the error number that the file holds.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

typedef char Path[PATH_MAX];

// One call at a time, so that a cut never lands in the middle of a copy.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static char *on_disk(Path path, const char *folder, const char *name) {
    snprintf(path, PATH_MAX, "%s/%s%s", getenv("TEST_DISK"), folder, name);
    return path;
}

static const char *live_name(const char *path) {
    Path live;
    size_t length = strlen(on_disk(live, "live/", ""));
    return strncmp(path, live, length) == 0 ? path + length : NULL;
}

static const char *live_name_of(int fd, Path path) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return live_name(path);
}

static int runs_out(const char *countdown) {
    Path path;
    struct stat file;
    if (stat(on_disk(path, "", countdown), &file) != 0 || file.st_size == 0) return 0;
    if (truncate(path, file.st_size - 1) != 0) abort();
    return file.st_size == 1;
}

// The error that this call gets, or 0.
static int fault(int needs_room) {
    Path path;
    if (runs_out("cut")) raise(SIGKILL);
    if (runs_out("fail")) return EIO;
    return needs_room && access(on_disk(path, "", "full"), F_OK) == 0 ? ENOSPC : 0;
}

static void keep(int fd, const char *name) {
    Path path, copy;
    // Closing a second handle would drop SQLite's locks, so its own is used where it can read.
    int reopens = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY;
    int from = reopens ? open(on_disk(path, "live/", name), O_RDONLY) : fd;
    int to = open(on_disk(copy, "", "copy"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    static char block[1 << 16];
    ssize_t length;
    for (off_t at = 0; (length = pread(from, block, sizeof block, at)) != 0; at += length) {
        if (length < 0 || write(to, block, length) != length) abort();
    }
    close(to);
    if (reopens) close(from);
    if (rename(copy, on_disk(path, "synced/", name)) != 0) abort();
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t at) {
    Path path;
    if (live_name_of(fd, path)) {
        pthread_mutex_lock(&turn);
        int error = fault(1);
        pthread_mutex_unlock(&turn);
        if (error) return errno = error, -1;
    }
    return syscall(SYS_pwrite64, fd, bytes, count, at);
}

ssize_t pwrite(int fd, const void *bytes, size_t count, off_t at) {
    return pwrite64(fd, bytes, count, at);
}

int fsync(int fd) {
    Path path;
    const char *name = live_name_of(fd, path);
    if (!name) return syscall(SYS_fsync, fd);
    Path stall;
    while (truncate(on_disk(stall, "", "stall"), 1) == 0) usleep(1000);
    if (access(on_disk(stall, "", "slow"), F_OK) == 0) usleep(900000);
    pthread_mutex_lock(&turn);
    int error = fault(0);
    Path flag;
    int skips = strstr(name, "-wal") && access(on_disk(flag, "", "careless"), F_OK) == 0;
    if (!error && !skips) keep(fd, name);
    pthread_mutex_unlock(&turn);
    return error ? (errno = error, -1) : 0;
}

int fdatasync(int fd) {
    return fsync(fd);
}

int unlink(const char *path) {
    Path copy;
    const char *name = live_name(path);
    if (name) unlinkat(AT_FDCWD, on_disk(copy, "synced/", name), 0);
    return unlinkat(AT_FDCWD, path, 0);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) {
        Path flag;
        if (access(on_disk(flag, "", "ahead"), F_OK) == 0) time->tv_sec += 3600;
        if (access(on_disk(flag, "", "behind"), F_OK) == 0) time->tv_sec -= 3600;
    }
    return result;
}

// By a filter, as a container's profile does, since the server makes this system call directly.
__attribute__((constructor)) static void forbid_statx(void) {
    Path path;
    unsigned error;
    FILE *file = fopen(on_disk(path, "", "no-statx"), "r");
    if (!file) return;
    if (fscanf(file, "%u", &error) != 1) abort();
    fclose(file);
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_statx, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) abort();
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) abort();
}
