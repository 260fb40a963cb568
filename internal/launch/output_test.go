package launch

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestLinesOfRanksNeverMix(t *testing.T) {
	const script = `i=0; while [ $i -lt 200 ]; do
		printf $PMI_RANK; printf e >&2; printf "$1"; echo $PMI_RANK >&2; echo $PMI_RANK; i=$((i+1))
	done; printf last$PMI_RANK`
	filler := strings.Repeat("x", 5000)
	var both strings.Builder
	c := shell(3, script, filler)
	c.Stdout, c.Stderr, c.Tag = &both, &both, true
	var want []string
	for _, rank := range []string{"0", "1", "2"} {
		tag := "[" + rank + "] "
		want = append(want, slices.Repeat([]string{tag + rank + filler + rank, tag + "e" + rank}, 200)...)
		want = append(want, tag+"last"+rank)
	}
	err := Run(t.Context(), c)
	outcome{stdout: both.String(), err: err}.prints(t, want...)
}

func TestProgressShowsBeforeItsLineEnds(t *testing.T) {
	input, feed := io.Pipe()
	c := shell(1, `printf '50%%\r'; cat`)
	c.Stdin = input
	c.Stdout = writerFunc(func(p []byte) (int, error) { return len(p), feed.Close() })
	if err := Run(t.Context(), c); err != nil {
		t.Error(err)
	}
}

func TestOutputThatCannotBeWrittenFailsTheJob(t *testing.T) {
	c := shell(1, "echo result")
	c.Stdout = writerFunc(func([]byte) (int, error) { return 0, io.ErrShortWrite })
	outcome{err: Run(t.Context(), c)}.fails(t, 1, "output cannot be written: short write")
}
