package step

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// leftoverAge is when a file counts as left behind by a launcher that was killed.
	leftoverAge = 24 * time.Hour

	firstPoll   = 5 * time.Millisecond
	slowestPoll = 500 * time.Millisecond

	// idLength is that of the random text with which an invitation's file begins.
	idLength = 16

	avoidHome = "start the launchers with srun --mpi=pmi2, or " + giveRoot
)

// errTaken says that the file belongs to an earlier launcher of this task.
var errTaken = errors.New("an earlier railyard run of this task has taken the invitation there")

// A homeFile carries the invitation through the home directory, which the nodes must share.
//
// A task's script may run one launcher after another, and all use the same file name. So each
// invitation has a random id, and a task leaves a receipt, NAME.ID.TASK, for the one that it
// takes. No task takes the same invitation twice.
type homeFile struct {
	home, dir, name string
	owner           int
	patience        time.Duration // of take

	given string // the id of the invitation that this task wrote
}

func newHomeFile(home, name string) *homeFile {
	if home == "" { // as under srun --export=NONE
		if account, err := user.Current(); err == nil {
			home = account.HomeDir
		}
	}
	return &homeFile{home: home, dir: filepath.Join(home, ".railyard", "steps"), name: name, owner: os.Geteuid(), patience: time.Minute}
}

func (f *homeFile) path() string { return filepath.Join(f.dir, f.name) }

// prepare makes the directory, and checks that it is this user's alone.
func (f *homeFile) prepare() error {
	if !filepath.IsAbs(f.home) {
		return fmt.Errorf("the home directory %q is not an absolute path", f.home)
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(f.dir)
	if err != nil {
		return err
	}
	return f.checkPrivate(f.dir, info)
}

func (f *homeFile) checkPrivate(path string, info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != f.owner {
		return fmt.Errorf("%s belongs to another user", path)
	}
	if info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s is open to other users (mode %04o)", path, info.Mode().Perm())
	}
	return nil
}

func unusableHome(err error) error {
	return fmt.Errorf("passing the job's secret through the home directory: %w; put that right, or %s", err, avoidHome)
}

// give writes the invitation, which appears whole or not at all.
func (f *homeFile) give(invitation []byte) error {
	if err := f.prepare(); err != nil {
		return unusableHome(err)
	}
	f.sweep()
	draft, err := os.CreateTemp(f.dir, "draft")
	if err != nil {
		return unusableHome(err)
	}
	defer os.Remove(draft.Name())
	id := rand.Text()[:idLength]
	_, err = draft.Write(append([]byte(id), invitation...))
	if err = errors.Join(err, draft.Close()); err != nil {
		return unusableHome(err)
	}
	if err := os.Rename(draft.Name(), f.path()); err != nil {
		return unusableHome(err)
	}
	f.given = id
	return nil
}

// sweep removes what killed launchers have left.
func (f *homeFile) sweep() {
	entries, _ := os.ReadDir(f.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > leftoverAge {
			os.Remove(filepath.Join(f.dir, entry.Name()))
		}
	}
}

// take waits for an invitation that is new to this task.
func (f *homeFile) take(ctx context.Context, task int) (invitation []byte, err error) {
	if err := f.prepare(); err != nil {
		return nil, unusableHome(err)
	}
	ctx, cancel := context.WithTimeout(ctx, f.patience)
	defer cancel()
	settled := poll(ctx, func() bool {
		invitation, err = f.tryTake(task)
		// NFS gives ESTALE for a file that another node has just replaced or removed.
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESTALE) && !errors.Is(err, errTaken)
	})
	switch {
	case !settled && errors.Is(err, errTaken):
		return nil, fmt.Errorf("task 0 has not written %s anew (%w), and %w: run it as often in every task, or %s",
			f.path(), context.Cause(ctx), err, giveRoot)
	case !settled:
		return nil, fmt.Errorf("%s, which task 0 writes, has not appeared (%w): unless that task has failed, "+
			"the home directory must be shared between the nodes; if it is not, %s", f.path(), context.Cause(ctx), avoidHome)
	case err != nil:
		return nil, unusableHome(err)
	}
	return invitation, nil
}

// tryTake reads the invitation twice. Task 0 removes it before the receipts, so if it is still
// there after its receipt was found missing, then this task has never left one.
func (f *homeFile) tryTake(task int) ([]byte, error) {
	content, err := f.read()
	if err != nil {
		return nil, err
	}
	receipt := f.path() + "." + string(content[:idLength]) + "." + strconv.Itoa(task)
	if _, err := os.Lstat(receipt); err == nil {
		return nil, errTaken
	}
	again, err := f.read()
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(content, again) {
		return nil, errTaken
	}
	return content[idLength:], os.WriteFile(receipt, nil, 0o600)
}

// read returns the file's content: an id and an invitation.
func (f *homeFile) read() ([]byte, error) {
	f.refresh()
	file, err := os.OpenFile(f.path(), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if err := f.checkPrivate(f.path(), info); err != nil {
		return nil, err
	}
	if time.Since(info.ModTime()) > leftoverAge {
		return nil, fs.ErrNotExist // Slurm has used the job's number again
	}
	content, err := io.ReadAll(io.LimitReader(file, idLength+MaxInvitation+1))
	if err != nil {
		return nil, err
	}
	if len(content) < idLength || len(content) > idLength+MaxInvitation || bytes.ContainsRune(content[:idLength], '/') {
		return nil, fmt.Errorf("%s is not an invitation", f.path())
	}
	return content, nil
}

// refresh makes an NFS client ask its server about the directory. It would otherwise remember
// for up to a minute that a name was not there. Changing the directory works under every mount option.
func (f *homeFile) refresh() {
	if probe, err := os.CreateTemp(f.dir, "probe"); err == nil {
		probe.Close()
		os.Remove(probe.Name())
	}
}

// close removes what give wrote, once the takers have all had it or ctx has ended.
func (f *homeFile) close(ctx context.Context, takers int) {
	if f.given == "" {
		return
	}
	var receipts []string
	poll(ctx, func() bool {
		receipts = f.receipts()
		return len(receipts) >= takers
	})
	os.Remove(f.path())
	for _, receipt := range receipts {
		os.Remove(receipt)
	}
}

// receipts returns the paths of those for the invitation that this task gave.
func (f *homeFile) receipts() (paths []string) {
	f.refresh()
	entries, _ := os.ReadDir(f.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), f.name+"."+f.given+".") {
			paths = append(paths, filepath.Join(f.dir, entry.Name()))
		}
	}
	return paths
}

// poll calls done, ever less often, until it reports true or ctx ends. It returns the last answer.
func poll(ctx context.Context, done func() bool) bool {
	for pause := firstPoll; !done(); pause = min(2*pause, slowestPoll) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}
