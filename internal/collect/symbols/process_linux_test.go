package symbols

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
	"github.com/gowhy/gowhy/internal/testenv/toolchain"
)

func cgoTarget(t *testing.T) string {
	return toolchain.Current(t).Build(t, targetDir, toolchain.Mode{External: true, PIE: true, Stripped: true})
}

func needRoot(t *testing.T) {
	t.Helper()
	testenv.Need(t, os.Geteuid() == 0 && exec.Command("unshare", "--mount", "--pid", "--fork", "true").Run() == nil, "root, with namespaces")
}

func TestTargetInOtherNamespaces(t *testing.T) {
	needRoot(t)
	for name, mount := range map[string]string{
		"bind":    "mount --bind inside outside",
		"overlay": "mount -t tmpfs none empty && cp inside/* empty && mount -t overlay -o lowerdir=empty:outside none outside",
	} {
		t.Run(name, func(t *testing.T) {
			dir := publicDir(t)
			install(t, cgoTarget(t), dir+"/inside/program")
			install(t, library(t, "in"), dir+"/inside/lib.so")
			install(t, toolchain.Current(t).Build(t, targetDir, toolchain.Mode{}), dir+"/outside/program")
			install(t, library(t, "out"), dir+"/outside/lib.so")
			cmd := exec.Command("sh", "-c", "mkdir empty && mount --make-rprivate / && "+mount+" && exec setpriv --reuid 65534 --regid 65534 --clear-groups outside/program")
			cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
			tg := start(t, cmd)
			tg.tell(t, dir+"/outside/lib.so")

			p := tg.open(t)
			wantName(t, p, tg.addr("caller"), "main.sayStack")
			wantName(t, p, tg.addr("loaded"), "in")
			if got := askAsNobody(t, tg.Process.Pid, tg.addr("caller"), tg.addr("loaded")); got != "main.sayStack;in;" {
				t.Errorf("its own user sees %q", got)
			}
		})
	}
}

func TestReplacedFiles(t *testing.T) {
	needRoot(t)
	dir := publicDir(t)
	cmd := exec.Command(install(t, cgoTarget(t), dir+"/a program"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: nobody}
	tg := start(t, cmd)
	tg.tell(t, install(t, library(t, "old"), dir+"/lib.so"))
	install(t, library(t, "new"), dir+"/lib.so")
	install(t, "/bin/sh", dir+"/a program")

	p := tg.open(t)
	wantName(t, p, tg.addr("caller"), "main.sayStack")
	wantName(t, p, tg.addr("loaded"), "old")
	// Only root can reach a library that has lost its name.
	if got := askAsNobody(t, tg.Process.Pid, tg.addr("caller"), tg.addr("loaded")); got != "main.sayStack;;" {
		t.Errorf("its own user sees %q", got)
	}
	if got := askAsNobody(t, os.Getpid()); !strings.Contains(got, "run as root, or as its user") {
		t.Errorf("another user is told %q", got)
	}
}

func TestRefreshFollowsExecAndDlopen(t *testing.T) {
	tg := start(t, exec.Command("sh", "-c", `echo ready; read line; exec "$0"`, cgoTarget(t)))
	p := tg.open(t)
	if _, err := p.Go(); !errors.Is(err, ErrNotGo) {
		t.Errorf("a shell: %v", err)
	}
	tg.tell(t, "go on")
	tg.tell(t, library(t, "late"))
	if err := p.Refresh(); err != nil {
		t.Fatal(err)
	}
	tg.stop()
	if err := p.Refresh(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after the exit: %v", err)
	}
	if _, err := p.Go(); err != nil {
		t.Error(err)
	}
	wantName(t, p, tg.addr("caller"), "main.sayStack")
	wantName(t, p, tg.addr("loaded"), "late")
}

func TestProcessThatHasJustStarted(t *testing.T) {
	program := cgoTarget(t)
	for range 50 {
		tg := &target{Cmd: exec.Command(program)}
		tg.in = must(tg.StdinPipe())
		if err := tg.Start(); err != nil {
			t.Fatal(err)
		}
		p := tg.open(t)
		if code := must(p.Go()).Module.Text.Start + p.Bias(); !p.IsCode(code) || p.IsCode(8) {
			t.Errorf("IsCode is wrong about %#x or 8", code)
		}
		tg.stop()
	}
}

func TestFileTruncatedWhileOpen(t *testing.T) {
	path := install(t, cgoTarget(t), t.TempDir()+"/program")
	tg := start(t, exec.Command(path))
	p := tg.open(t)
	must(p.Go())
	tg.stop()
	if err := os.Truncate(path, 4096); err != nil {
		t.Fatal(err)
	}
	if got := p.Frames(tg.addr("caller"))[0].Function; got != "" && got != "main.sayStack" {
		t.Errorf("got %q", got)
	}
}

func TestSeparateDebugFile(t *testing.T) {
	needRoot(t)
	const source = `#include <stdio.h>
		static int %s(void) { return getchar(); }
		int main(void) { printf("function\t%%lu\nready\n", (unsigned long)%[1]s); fflush(stdout); return %[1]s(); }`
	program := compileC(t, fmt.Sprintf(source, "right"), "-static", "-Wl,--build-id=0xab12cd34")
	other := compileC(t, fmt.Sprintf(source, "wrong"), "-static", "-Wl,--build-id=0xab12cd35")
	root := t.TempDir()
	run(t, "objcopy", "--strip-all", program, root+"/program")
	cmd := exec.Command("/program")
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
	tg := start(t, cmd)
	debugFile := root + "/usr/lib/debug/.build-id/ab/12cd34.debug"

	install(t, other, debugFile)
	wantName(t, tg.open(t), tg.addr("function"), "")
	run(t, "objcopy", "--only-keep-debug", program, debugFile)
	wantName(t, tg.open(t), tg.addr("function"), "right")
}

func TestVDSO(t *testing.T) {
	p := start(t, exec.Command(cgoTarget(t))).open(t)
	i := slices.IndexFunc(p.mappings, func(m *mapping) bool { return m.path == vdsoPath })
	testenv.Need(t, i >= 0, "a vdso")
	symbols := must(p.mappings[i].image.elf.DynamicSymbols())
	clock := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return strings.HasSuffix(s.Name, "clock_gettime") })]
	if got := p.Frames(p.mappings[i].Start + clock.Value)[0].Function; !strings.HasSuffix(got, "clock_gettime") {
		t.Errorf("got %q", got)
	}
	wantName(t, p, p.mappings[i].End-1, "")
}

func TestKernel(t *testing.T) {
	p := start(t, exec.Command(cgoTarget(t))).open(t)
	testenv.Need(t, !p.KernelHidden(), "the addresses in /proc/kallsyms")
	before, _, _ := strings.Cut(string(must(os.ReadFile("/proc/kallsyms"))), " T vfs_read\n")
	var addr uint64
	must(fmt.Sscanf(before[len(before)-16:], "%x", &addr))
	wantName(t, p, addr+8, "vfs_read")
}

func TestMissingProcess(t *testing.T) {
	if _, err := OpenProcess(1 << 30); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
