package value

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// numberCodes has the msgpack code for a number of each form. That of a boolean stands for both.
var numberCodes = map[form]byte{
	numbersForm(classBool, 1):     msgpcode.False,
	numbersForm(classSigned, 1):   msgpcode.Int8,
	numbersForm(classSigned, 2):   msgpcode.Int16,
	numbersForm(classSigned, 4):   msgpcode.Int32,
	numbersForm(classSigned, 8):   msgpcode.Int64,
	numbersForm(classUnsigned, 2): msgpcode.Uint16,
	numbersForm(classUnsigned, 4): msgpcode.Uint32,
	numbersForm(classUnsigned, 8): msgpcode.Uint64,
	numbersForm(classFloat, 4):    msgpcode.Float,
	numbersForm(classFloat, 8):    msgpcode.Double,
}

// convert fills a slice or an array from a run of numbers of another type than its elements.
// Each is spelt out in msgpack and decoded from that, so it fits wherever it would if it had
// been sent alone.
func (d *decoder) convert(p *plan, v reflect.Value, r run) error {
	code, known := numberCodes[r.form]
	if !known || r.size%r.width() != 0 {
		return fmt.Errorf("%d bytes are not numbers of class %q and width %d", r.size, r.class(), r.width())
	}
	n := r.size / r.width()
	if v.Kind() == reflect.Slice {
		if err := d.makeSlice(v, n); err != nil {
			return err
		}
	} else if n != v.Len() {
		return fmt.Errorf("%d elements do not fit %v", n, p.typ)
	}
	outer, spelt := d.in, make([]byte, 1+r.width())
	defer func() { d.in = outer }()
	for i := range n {
		if err := r.read(&outer, spelt[1:], i*r.width()); err != nil {
			return err
		}
		slices.Reverse(spelt[1:]) // msgpack is big-endian
		spelt[0] = code
		if r.class() == classBool && spelt[1] != 0 {
			spelt[0] = msgpcode.True
		}
		d.in = inputOf(spelt)
		if err := d.value(p.elem, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}
