package status

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// nameForm holds the user, the process and a random word, which keeps a stranger from
// taking the name first. The name is abstract, so it goes with the process.
const nameForm = "@railyard-status/%d/%d/%s"

func listen() (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf(nameForm, os.Geteuid(), os.Getpid(), rand.Text())})
}

// Jobs lists this user's launchers in this network namespace, by process id. It
// connects to none.
func Jobs() ([]Job, error) {
	table, err := os.Open("/proc/net/unix")
	if err != nil {
		return nil, fmt.Errorf("looking for jobs: %w", err)
	}
	defer table.Close()
	jobs := []Job{}
	lines := bufio.NewScanner(table)
	for lines.Scan() {
		if job, ok := jobOf(lines.Text()); ok {
			jobs = append(jobs, job)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("looking for jobs: %w", err)
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Or(a.PID-b.PID, strings.Compare(a.socket, b.socket)) })
	return slices.Compact(jobs), nil // A connection has the name of its listener.
}

// jobOf reads a line of the kernel's table, which ends in the socket's name.
func jobOf(line string) (job Job, ok bool) {
	var (
		user    int
		word    string
		process unix.Stat_t
	)
	job.socket = line[strings.LastIndexByte(line, ' ')+1:]
	if _, err := fmt.Sscanf(job.socket, nameForm, &user, &job.PID, &word); err != nil || user != os.Geteuid() {
		return Job{}, false
	}
	directory := fmt.Sprint("/proc/", job.PID)
	if unix.Stat(directory, &process) != nil || int(process.Uid) != user {
		return Job{}, false
	}
	command, _ := os.ReadFile(directory + "/cmdline") // it may have just ended
	job.Command = control.Reason(string(command))
	return job, true
}

func checkPeer(conn *net.UnixConn, user int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	if controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); controlErr != nil || err != nil {
		return cmp.Or(controlErr, os.NewSyscallError("getsockopt", err))
	}
	if int(peer.Uid) != user {
		return fmt.Errorf("the socket belongs to user %d, and not to user %d", peer.Uid, user)
	}
	return nil
}
