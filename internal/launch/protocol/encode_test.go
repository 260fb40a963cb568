package protocol

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// fill gives every exported field a value that is not its zero.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 2)))
	case v.CanInt():
		v.SetInt(-3)
	case v.CanUint():
		v.SetUint(200)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString("\xff not UTF-8")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(1))
	case v.Kind() == reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"key": "value"}))
	default:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value)
			}
		}
	}
}

func TestEveryMessageArrivesAsItWasSent(t *testing.T) {
	for _, empty := range kinds {
		full := reflect.New(reflect.TypeOf(empty)).Elem()
		fill(full)
		filled, _ := reflect.TypeAssert[Message](full)
		for _, want := range []Message{empty, filled} {
			got, err := Decode(Encode(want))
			if diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty()); err != nil || diff != "" {
				t.Errorf("%T: %v\n%s", want, err, diff)
			}
		}
	}
}

func TestCardsTravelCompressed(t *testing.T) {
	var want Fence
	for rank := range 1000 {
		want.Answer = fmt.Appendf(want.Answer, "the card of rank %d, most of which is like every other", rank)
	}
	encoded := Encode(want)
	if got, err := Decode(encoded); err != nil || !reflect.DeepEqual(got, want) || len(encoded) > len(want.Answer)/5 {
		t.Errorf("%d bytes became %d: %v", len(want.Answer), len(encoded), err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, m := range kinds {
		f.Add(Encode(m))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, err := Decode(b); (m == nil) == (err == nil) {
			t.Errorf("got %v and %v", m, err)
		}
	})
}
