package source

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// closureName matches the end of the name that the compiler gives to a function literal.
var closureName = regexp.MustCompile(`\.func\d+(\.\d+)*$`)

// Loops returns the loops of a frame's function that hold its line, the innermost first.
// Known is false if the source is not at hand.
func (r *Reader) Loops(f stacks.Frame) (loops []stacks.Loop, known bool) {
	file, decl := r.find(f)
	if decl == nil {
		return nil, false
	}
	ast.Inspect(decl, func(n ast.Node) bool {
		if n == nil || !file.span(n).Has(f.Line) {
			return false
		}
		switch n := n.(type) {
		case *ast.FuncLit:
			// A closure's first and last lines are also those of the call that takes it.
			body := file.span(n)
			if body.First < f.Line && f.Line < body.Last || closureName.MatchString(f.Function) {
				loops = nil
			}
		case *ast.RangeStmt:
			loops = append(loops, stacks.Loop{Lines: file.span(n), Counted: true})
		case *ast.ForStmt:
			loops = append(loops, file.describeLoop(n))
		}
		return true
	})
	slices.Reverse(loops)
	return loops, true
}

func (f *file) span(n ast.Node) stacks.Lines {
	return stacks.Lines{First: f.line(n.Pos()), Last: f.line(n.End())}
}

func (f *file) describeLoop(n *ast.ForStmt) stacks.Loop {
	loop := stacks.Loop{Lines: f.span(n), Counted: n.Cond != nil && n.Post != nil}
	loop.Empty = n.Post == nil && !contains(n.Body, hasEffect) && !contains(n.Cond, isWorkingCall) && !contains(n.Cond, isReceive)
	if loop.Counted {
		return loop
	}
	loop.Tests = f.testLines(n)
	loop.Polls = contains(n.Body, isIdleDefault)
	inspectBody(n.Body, func(test *ast.IfStmt) {
		switch {
		case loop.Retries:
		case testsFailure(test.Cond) && !contains(test.Body, leavesOrPauses):
			loop.Retries = true
			if contains(test.Body, isContinue) {
				loop.Success = stacks.Lines{First: f.line(test.Body.End()) + 1, Last: loop.Last - 1}
			}
		case testsSuccess(test.Cond) && !contains(test.Else, leavesOrPauses):
			loop.Retries = true
			loop.Success = stacks.Lines{First: f.line(test.Body.Pos()) + 1, Last: f.line(test.Body.End())}
		}
	})
	return loop
}

// inspectBody visits the if statements of a loop's body, but not those of its closures and inner loops.
func inspectBody(body *ast.BlockStmt, visit func(*ast.IfStmt)) {
	ast.Inspect(body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit, *ast.ForStmt, *ast.RangeStmt:
			return false
		case *ast.IfStmt:
			visit(n)
		}
		return true
	})
}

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
	return name != "" && name != "len" && !strings.HasPrefix(name, "Load")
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

// testLines returns the lines of a loop that compute nothing; nil if a statement that runs at every turn does.
func (f *file) testLines(loop *ast.ForStmt) (lines []int) {
	for _, statement := range loop.Body.List {
		switch statement.(type) {
		case *ast.IfStmt, *ast.SwitchStmt, *ast.SelectStmt:
		default:
			if contains(statement, computes) {
				return nil
			}
		}
	}
	working := map[int]bool{}
	for n := range ast.Preorder(loop.Body) {
		switch n.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
		default:
			if !computes(n) {
				continue
			}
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
		return cond.Op == token.NOT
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
