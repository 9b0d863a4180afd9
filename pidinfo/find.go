package pidinfo

import (
	"fmt"
	"path"
	"slices"
)

// maxName is how many bytes of a process's name the kernel keeps.
const maxName = 15

// Find returns, in order, the pids of the processes called name: by the
// kernel, or by their first argument, with or without its folder. The kernel
// keeps 15 bytes of a name, so a script with a longer one must also have it
// among its arguments. Zombies are left out. Finding none is not an error.
//
// root is as in [Options].
func Find(root, name string) ([]int, error) {
	dir, err := openProcDir(root)
	if err != nil {
		return nil, err
	}
	defer dir.close()
	pids, err := dir.list(nil, 0, ".")
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", dir.root, err)
	}
	var found []int
	for _, pid := range pids {
		var st stat
		if err := dir.readStat(pid, 0, nil, &st); isShortage(err) {
			return nil, dir.explain(pid, err)
		} else if err != nil || st.state == 'Z' && st.threads <= 1 {
			continue
		}
		if string(st.name) != name {
			cut := len(name) > maxName && string(st.name) == name[:maxName]
			cmdline, _ := dir.read(pid, 0, "cmdline", nil)
			args := splitArgs(string(cmdline))
			if !cut {
				args = args[:min(len(args), 1)]
			}
			if !slices.ContainsFunc(args, func(arg string) bool { return arg != "" && (arg == name || path.Base(arg) == name) }) {
				continue
			}
		}
		found = append(found, pid)
	}
	return found, nil
}
