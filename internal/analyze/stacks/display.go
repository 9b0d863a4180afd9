package stacks

// Display returns a function's name for a table: in full, but for a generic function's type arguments,
// which can run to thousands of bytes.
func Display(function string) string { return elideTypes(function) }
