package collect

import (
	"os"
	"strings"
)

// needs says how to get the capabilities that a source was refused for. Root lacks them only in a container or sandbox.
func needs(capabilities ...string) string {
	list := strings.Join(capabilities, ", ")
	if os.Geteuid() == 0 {
		return "it takes " + list + ", which this container or sandbox withholds"
	}
	return "run gowhy with sudo, or give it " + list
}
