package source

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

// This file recognises statements by their shape alone, since one file does not show types.

// atomicLoad matches the functions and methods of sync/atomic that only read.
var atomicLoad = regexp.MustCompile(`^Load(Int32|Int64|Uint32|Uint64|Uintptr|Pointer)?$`)

// contains reports whether any node of a tree, which may be nil, matches.
func contains(tree ast.Node, match func(ast.Node) bool) bool {
	if tree == nil {
		return false
	}
	for n := range ast.Preorder(tree) {
		if match(n) {
			return true
		}
	}
	return false
}

// calledName returns the name of the function or method that n calls; "" if n is no call.
func calledName(n ast.Node) string {
	call, ok := n.(*ast.CallExpr)
	if !ok {
		return ""
	}
	switch f := call.Fun.(type) {
	case *ast.SelectorExpr:
		return f.Sel.Name
	case *ast.Ident:
		return f.Name
	}
	return "func"
}

// isWorkingCall reports whether n is a call that may do more than read a value.
func isWorkingCall(n ast.Node) bool {
	name := calledName(n)
	return name != "" && name != "len" && !atomicLoad.MatchString(name)
}

func hasEffect(n ast.Node) bool {
	_, sends := n.(*ast.SendStmt)
	return sends || computes(n) || isWorkingCall(n) || isReceive(n)
}

// computes reports whether n changes a variable or does arithmetic.
func computes(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Tok != token.DEFINE
	case *ast.IncDecStmt:
		return true
	case *ast.BinaryExpr:
		return n.Op.Precedence() > token.EQL.Precedence()
	}
	return false
}

// alwaysComputes reports whether a statement that runs at every turn of a loop, or of one within it, computes.
func alwaysComputes(body *ast.BlockStmt) bool {
	for _, statement := range body.List {
		switch statement := statement.(type) {
		case *ast.IfStmt, *ast.SwitchStmt, *ast.SelectStmt:
			if contains(statement, isContinue) { // what follows may be skipped
				return false
			}
		case *ast.RangeStmt:
			if alwaysComputes(statement.Body) {
				return true
			}
		default:
			if contains(statement, computes) {
				return true
			}
		}
	}
	return false
}

// testLines returns the lines of a loop that compute nothing; nil if a statement that runs at every turn does.
func (f *file) testLines(loop *ast.ForStmt) (lines []int) {
	if alwaysComputes(loop.Body) {
		return nil
	}
	working := map[int]bool{}
	for n := range ast.Preorder(loop.Body) {
		if _, counts := n.(*ast.ForStmt); !counts && !computes(n) {
			continue
		}
		for line := f.line(n.Pos()); line <= f.line(n.End()); line++ {
			working[line] = true
		}
	}
	for line := f.line(loop.Pos()); line <= f.line(loop.End()); line++ {
		if !working[line] {
			lines = append(lines, line)
		}
	}
	return lines
}

func isReceive(n ast.Node) bool {
	operation, ok := n.(*ast.UnaryExpr)
	return ok && operation.Op == token.ARROW
}

// isIdleDefault reports whether n is a select's default case that can fall through without waiting.
func isIdleDefault(n ast.Node) bool {
	clause, ok := n.(*ast.CommClause)
	if !ok || clause.Comm != nil {
		return false
	}
	return !slices.ContainsFunc(clause.Body, func(statement ast.Stmt) bool {
		_, conditional := statement.(*ast.IfStmt)
		return !conditional && contains(statement, leavesOrPauses)
	})
}

func endsInReturn(body *ast.BlockStmt) bool {
	if len(body.List) == 0 {
		return false
	}
	_, returns := body.List[len(body.List)-1].(*ast.ReturnStmt)
	return returns
}

// isCancellation reports whether an if statement asks a context for its error, and so says nothing about the loop's own call.
func isCancellation(test *ast.IfStmt) bool {
	asksContext := func(n ast.Node) bool { return calledName(n) == "Err" }
	namesContext := func(n ast.Node) bool {
		name, ok := n.(*ast.Ident)
		return ok && name.Name == "context"
	}
	return contains(test.Init, asksContext) || contains(test.Cond, asksContext) || contains(test.Cond, namesContext)
}

func isContinue(n ast.Node) bool {
	branch, ok := n.(*ast.BranchStmt)
	return ok && branch.Tok == token.CONTINUE
}

func leavesOrPauses(n ast.Node) bool {
	switch n.(type) {
	case *ast.ReturnStmt, *ast.BranchStmt:
		return !isContinue(n)
	}
	name := calledName(n)
	return isReceive(n) || name == "panic" || name == "Exit" || strings.HasPrefix(name, "Fatal") || strings.HasPrefix(name, "Panic")
}

// testsFailure recognises the usual tests: err != nil, err == io.EOF, errors.Is, !ok, n == 0 and line == "".
func testsFailure(cond ast.Expr) bool {
	switch cond := ast.Unparen(cond).(type) {
	case *ast.UnaryExpr:
		name, isName := cond.X.(*ast.Ident)
		return cond.Op == token.NOT && (isName && name.Name == "ok" || calledName(cond.X) == "Scan")
	case *ast.CallExpr:
		return calledName(cond) == "Is"
	case *ast.BinaryExpr:
		switch cond.Op {
		case token.LOR, token.LAND:
			return testsFailure(cond.X) || testsFailure(cond.Y)
		case token.NEQ:
			return isError(cond.X)
		case token.EQL, token.LEQ:
			literal, ok := cond.Y.(*ast.BasicLit)
			return ok && (literal.Value == "0" || literal.Value == `""`) || isError(cond.X) && !isNil(cond.Y)
		}
	}
	return false
}

// testsAnyFailure recognises the tests that catch every failure, and not one particular error: err != nil and !ok.
func testsAnyFailure(cond ast.Expr) bool {
	_, negates := ast.Unparen(cond).(*ast.UnaryExpr)
	return testsError(cond) || negates && testsFailure(cond)
}

// testsError recognises err != nil. The condition may be nil.
func testsError(cond ast.Expr) bool {
	test, ok := ast.Unparen(cond).(*ast.BinaryExpr)
	return ok && test.Op == token.NEQ && isError(test.X) && isNil(test.Y)
}

// testsSuccess recognises err == nil.
func testsSuccess(cond ast.Expr) bool {
	test, ok := ast.Unparen(cond).(*ast.BinaryExpr)
	return ok && test.Op == token.EQL && isError(test.X) && isNil(test.Y)
}

// isError goes by the convention for names, since one file does not show types. A call counts, as in check() != nil.
func isError(x ast.Expr) bool {
	name, ok := x.(*ast.Ident)
	return calledName(x) != "" || ok && (name.Name == "e" || strings.Contains(strings.ToLower(name.Name), "err"))
}

func isNil(x ast.Expr) bool {
	name, ok := x.(*ast.Ident)
	return ok && name.Name == "nil"
}
