package contents

// WriteArray lets a test choose the size of a chunk.
var WriteArray = (*Variable).writeArray
