package gocloud_test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
)

func TestTheManualsImportsExist(t *testing.T) {
	page, err := os.ReadFile("../../../docs/checkpoint-objects.md")
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"list", "-find"}
	for _, found := range regexp.MustCompile(`_ "(.+)"`).FindAllSubmatch(page, -1) {
		args = append(args, string(found[1]))
	}
	if out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil || len(args) < 5 {
		t.Errorf("go %q: %v\n%s", args, err, out)
	}
}
