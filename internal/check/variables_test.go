package check

import (
	"slices"
	"testing"
)

func TestVariablesThatMayBeSecretAreHidden(t *testing.T) {
	got := publicVariables([]string{
		"HOME=/root", "RAILYARD_LAUNCHER_FD=3", "RAILYARD_TRANSPORTS=tcp", "RAILYARD_TCP_PORTS=1-2", "FI_PROVIDER=verbs",
		"RAILYARD_SECRET=a", "RAILYARD_SECERT=a", "FI_OPX_UUID=a", "RAILYARD_CKPT_DIR=s3://me:a@bucket/job",
	})
	want := []string{
		"FI_OPX_UUID=(hidden)", "FI_PROVIDER=verbs", "RAILYARD_CKPT_DIR=(hidden)", "RAILYARD_SECERT=(hidden)", "RAILYARD_SECRET=(hidden)",
		"RAILYARD_TCP_PORTS=1-2", "RAILYARD_TRANSPORTS=tcp",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
