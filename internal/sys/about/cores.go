package about

import "runtime"

var cores = runtime.GOMAXPROCS(0)

// Cores returns how many cores rollcall and its child processes may use. It stays the same while a benchmark limits rollcall's own threads.
func Cores() int { return cores }
