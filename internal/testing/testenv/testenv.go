// Package testenv decides what a test does when this machine cannot run it.
package testenv

import (
	"os"
	"testing"
)

// Unavailable ends a test that needs something which is missing here, such as
// root or a system package. On a user's machine the test is skipped. In CI,
// which installs what it needs, it fails.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must be able to run this test: %s", reason)
	}
	t.Skip(reason)
}

// Long skips a test that takes much time or memory, unless TEST_LONG is set.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("TEST_LONG") == "" {
		t.Skip("a long test: set TEST_LONG=1 to run it")
	}
}
