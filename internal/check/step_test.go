package check

import (
	"context"
	"strings"
	"testing"
	"time"
)

func TestAStepThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	_, err := bounded(t.Context(), time.Millisecond, func(context.Context) (none, error) {
		<-t.Context().Done()
		return none{}, nil
	})
	if err == nil || !strings.Contains(err.Error(), "stuck in a call") {
		t.Errorf("got %v", err)
	}
}

func TestAPanicFailsOnlyItsStep(t *testing.T) {
	_, err := bounded(t.Context(), time.Minute, func(context.Context) (none, error) { panic("the driver is broken") })
	if err == nil || !strings.Contains(err.Error(), "the driver is broken") {
		t.Errorf("got %v", err)
	}
}
