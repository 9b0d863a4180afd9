package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>

static int local(int x) { return x * 3; }
int mangled(int x) __asm__("_ZN5shape4areaEi");
int mangled(int x) { return x * 5; }

static uintptr_t localAddr(void) { return (uintptr_t)local; }
static uintptr_t mangledAddr(void) { return (uintptr_t)mangled; }
static uintptr_t find(char *library, char *name) { return (uintptr_t)dlsym(dlopen(library, RTLD_NOW), name); }
*/
import "C"

func init() {
	say("local", number(uintptr(C.localAddr())))
	say("mangled", number(uintptr(C.mangledAddr())))
	say("libc", number(uintptr(C.find(C.CString("libc.so.6"), C.CString("getenv")))))
	load = func(library string) {
		say("loaded", number(uintptr(C.find(C.CString(library), C.CString("entry")))))
	}
}
