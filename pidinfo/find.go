package pidinfo

import (
	"bytes"
	"fmt"
	"path"
)

// Find returns, in order, the pids of the processes called name: by the
// kernel, which keeps 15 bytes of a name, or by their first argument, with or
// without its folder. Zombies are left out. Finding none is not an error.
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
			cmdline, _ := dir.read(pid, 0, "cmdline", nil)
			first, _, _ := bytes.Cut(cmdline, []byte{0})
			if len(first) == 0 || string(first) != name && path.Base(string(first)) != name {
				continue
			}
		}
		found = append(found, pid)
	}
	return found, nil
}
