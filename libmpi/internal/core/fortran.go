package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// MPICH's Fortran binding is a library of its own, which turns most calls into C's. It needs the private
// calls here where the languages differ: an attribute is an integer, and a callback takes references.

// bindingKinds has the binding's number for each kind of attribute.
var bindingKinds = [...]int{attribute.Address: 0, attribute.Aint: 1, attribute.Int: 3}

// keyInC returns C's key for a predefined attribute that Fortran names, and any other key as it is.
// In MPICH's ABI, Fortran's key is one more than C's.
func keyInC(key int) int {
	if abi.Standard {
		return key
	}
	switch key - 1 {
	case abi.TAG_UB, abi.HOST, abi.IO, abi.WTIME_IS_GLOBAL, abi.UNIVERSE_SIZE, abi.LASTUSEDCODE, abi.APPNUM,
		abi.WIN_BASE, abi.WIN_SIZE, abi.WIN_DISP_UNIT, abi.WIN_CREATE_FLAVOR, abi.WIN_MODEL:
		return key - 1
	}
	return key
}

func (l *Library) setAttributeFromBinding(o owner, key int, value abi.Addr, bindingKind int) error {
	for kind, number := range bindingKinds {
		if number == bindingKind {
			return l.setAttribute(o, key, attribute.Value{Kind: attribute.Kind(kind), Word: int(value)})
		}
	}
	return fault.New(abi.ERR_ARG, "%d is no kind of attribute", bindingKind)
}

// getAttributeForBinding stores a whole word, whatever kind of integer is asked for.
func (l *Library) getAttributeForBinding(o owner, key int, out abi.Addr, flag abi.Int, bindingKind int) error {
	if out == 0 || bindingKind == bindingKinds[attribute.Address] {
		return l.getAttributeForC(o, key, out, flag)
	}
	value, err := l.getAttribute(o, key)
	flag.SetBool(value != nil)
	if value != nil {
		*abi.At[int](out) = value.Word
	}
	return err
}

// BindingCommSetAttr is MPII_Comm_set_attr.
func (l *Library) BindingCommSetAttr(c *Comm, key int, value abi.Addr, kind int) error {
	return l.setAttributeFromBinding(c.owner(), key, value, kind)
}

// BindingCommGetAttr is MPII_Comm_get_attr.
func (l *Library) BindingCommGetAttr(c *Comm, key int, out abi.Addr, flag abi.Int, kind int) error {
	return l.getAttributeForBinding(c.owner(), key, out, flag, kind)
}

// BindingTypeSetAttr is MPII_Type_set_attr.
func (l *Library) BindingTypeSetAttr(t *Datatype, key int, value abi.Addr, kind int) error {
	return l.setAttributeFromBinding(t.owner(), key, value, kind)
}

// BindingTypeGetAttr is MPII_Type_get_attr.
func (l *Library) BindingTypeGetAttr(t *Datatype, key int, out abi.Addr, flag abi.Int, kind int) error {
	return l.getAttributeForBinding(t.owner(), key, out, flag, kind)
}

// BindingWinSetAttr is MPII_Win_set_attr.
func (l *Library) BindingWinSetAttr(w *Win, key int, value abi.Addr, kind int) error {
	return l.setAttributeFromBinding(w.owner(), key, value, kind)
}

// BindingWinGetAttr is MPII_Win_get_attr.
func (l *Library) BindingWinGetAttr(w *Win, key int, out abi.Addr, flag abi.Int, kind int) error {
	return l.getAttributeForBinding(w.owner(), key, out, flag, kind)
}

// proxiedFunctions are those of a keyval, which two proxies of a binding's call in their own language.
type proxiedFunctions struct {
	given        *keyvalFunctions
	copy, delete abi.Func
}

func (p *proxiedFunctions) Copy(owner uintptr, key int, value *attribute.Value) (attribute.Value, bool, error) {
	f := p.given
	if f.copy.Addr == 0 {
		return attribute.Value{}, false, nil
	}
	copied, wanted, code := f.program.CopyThroughProxy(p.copy, f.copy, owner, key, f.state, bindingKinds[value.Kind], value.Word)
	return attribute.Value{Kind: value.Kind, Word: copied}, wanted, programError(code)
}

func (p *proxiedFunctions) Delete(owner uintptr, key int, value *attribute.Value) error {
	f := p.given
	if f.delete.Addr == 0 {
		return nil
	}
	return programError(f.program.Call(p.delete, uintptr(f.delete.Addr), owner, uintptr(key), uintptr(bindingKinds[value.Kind]), uintptr(value.Word), uintptr(f.state)))
}

// BindingKeyvalSetProxy is MPII_Keyval_set_proxy, which follows the making of a keyval. The bindings
// also call it where that has failed and the error has been raised, so an unknown key is no error.
func (l *Library) BindingKeyvalSetProxy(key int, copyProxy, deleteProxy abi.Addr) error {
	if copyProxy == 0 || deleteProxy == 0 {
		return abi.Null("a proxy")
	}
	for _, object := range []attribute.Object{attribute.Comm, attribute.Datatype, attribute.Win} {
		k, err := l.keyvals.Lookup(object, key)
		if err != nil {
			continue
		}
		if given, ok := k.Functions().(*keyvalFunctions); ok {
			k.SetFunctions(&proxiedFunctions{given, abi.Func{Addr: copyProxy}, abi.Func{Addr: deleteProxy}})
		}
	}
	return nil
}

// BindingGrequestSetLangF77 is MPII_Grequest_set_lang_f77, which follows MPI_Grequest_start.
func (l *Library) BindingGrequestSetLangF77(h abi.Request) error {
	_, g, err := l.lookupGeneralized(h)
	if err != nil {
		return err
	}
	f := g.given
	g.onQuery = func(status *abi.Status) int { return l.program.QueryInFortran(f.query, f.state, status) }
	g.onFree = func() int { return l.program.FreeInFortran(f.free, f.state) }
	g.onCancel = func(complete bool) int { return l.program.CancelInFortran(f.cancel, f.state, complete) }
	return nil
}
