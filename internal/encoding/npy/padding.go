package npy

// ClearPadding zeroes the bytes that belong to no field, in memory that begins at an offset in a
// list of elements of the type, and so may begin and end within one.
func (t *Type) ClearPadding(memory []byte, offset int) {
	t, _ = t.Peel()
	if !t.padded() {
		return
	}
	for at := offset % t.Size; len(memory) > 0; at = 0 {
		part := memory[:min(len(memory), t.Size-at)]
		within := func(from, to int) []byte {
			return part[min(max(from-at, 0), len(part)):min(max(to-at, 0), len(part))]
		}
		end := 0
		for _, f := range t.fields {
			if f.offset > end {
				clear(within(end, f.offset))
			}
			end = f.offset + f.Size
			if f.kind == kindStructure || f.kind == kindArray {
				f.ClearPadding(within(f.offset, end), max(at-f.offset, 0))
			}
		}
		clear(within(end, t.Size))
		memory = memory[len(part):]
	}
}

func (t *Type) padded() bool {
	t, _ = t.Peel()
	used := 0
	for _, f := range t.fields {
		if f.padded() {
			return true
		}
		used += f.Size
	}
	return t.kind == kindStructure && used < t.Size
}
