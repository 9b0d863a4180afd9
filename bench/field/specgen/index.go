package main

import "example.com/field/harness"

type typeDecl struct {
	pkg    string
	name   string
	fields []string
}

type index struct {
	byPath map[string]*typeDecl
	byName map[string]*typeDecl // only in the twin
}

func newIndex() *index {
	return &index{byPath: map[string]*typeDecl{}, byName: map[string]*typeDecl{}}
}

func (x *index) add(decl *typeDecl) {
	x.byPath[decl.pkg+"."+decl.name] = decl
	if harness.Fixed {
		x.byName[decl.name] = decl
	}
}

// findType returns the type with a name, in whichever package it is.
func (x *index) findType(name string) *typeDecl {
	if harness.Fixed {
		return x.byName[name]
	}
	for _, decl := range x.byPath { // CAUSE
		if decl.name == name { // CAUSE
			return decl
		}
	}
	return nil
}
