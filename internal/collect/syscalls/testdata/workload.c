// Workload prints "ready", and then obeys one letter at a time from its input, answering each with "done".
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void repeat(long number, int times) {
	while (times-- > 0)
		syscall(number);
}

static void *work(void *unused) {
	repeat(SYS_getppid, 1000);
	for (int i = 0; i < 200; i++) {
		int fd = open("/dev/null", O_WRONLY);
		write(fd, "x", 1);
		close(fd);
	}
	return unused;
}

static void *restart(void *unused) {
	execl("/proc/thread-self/exe", "workload", NULL);
	return unused;
}

static void *obey(void *unused) {
	write(1, "ready\n", 6);
	pthread_t threads[4];
	for (char letter; read(0, &letter, 1) == 1; write(1, "done\n", 5)) {
		switch (letter) {
		case 'w': // work in new threads
			for (int i = 0; i < 4; i++)
				pthread_create(&threads[i], NULL, work, NULL);
			for (int i = 0; i < 4; i++)
				pthread_join(threads[i], NULL);
			break;
		case 'c': // work in a child
			if (fork() == 0) {
				work(NULL);
				_exit(0);
			}
			wait(NULL);
			break;
		case 'u': // numbers that are no system calls
			repeat(1000, 2);
			repeat(-1, 3);
			break;
		case 'l': // go on without the main thread
			pthread_create(&threads[0], NULL, obey, NULL);
			pthread_exit(NULL);
		case 'x': // exec from another thread than the main one
			pthread_create(&threads[0], NULL, restart, NULL);
			pthread_join(threads[0], NULL);
		}
	}
	_exit(0);
}

int main(void) { obey(NULL); }
