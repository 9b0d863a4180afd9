package source

import (
	"go/ast"
	"go/types"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// TickerCalls returns the calls that make tickers in the file of a frame.
func (r *Reader) TickerCalls(f stacks.Frame) (calls []stacks.TickerCall) {
	file, _ := r.find(f)
	if file == nil {
		return nil
	}
	for _, decl := range file.syntax.Decls {
		function, ok := decl.(*ast.FuncDecl)
		if !ok {
			continue
		}
		stopped := contains(function, func(n ast.Node) bool { return calledName(n) == "Stop" })
		for n := range ast.Preorder(function) {
			call, ok := n.(*ast.CallExpr)
			if !ok {
				continue
			}
			name := types.ExprString(call.Fun)
			if name != "time.NewTicker" && name != "time.Tick" {
				continue
			}
			at := stacks.Frame{Function: f.Package() + "." + localName(function), File: f.File, Line: file.line(call.Pos())}
			loops, _ := r.Loops(at)
			// In "for range time.Tick(d)", the call is made once.
			inLoop := len(loops) > 1 || len(loops) == 1 && loops[0].First != at.Line
			calls = append(calls, stacks.TickerCall{At: at, InLoop: inLoop, Stopped: stopped && name == "time.NewTicker"})
		}
	}
	return calls
}

// localName spells a function's name as a profile does: (*T).run.
func localName(function *ast.FuncDecl) string {
	if function.Recv == nil || len(function.Recv.List) == 0 {
		return function.Name.Name
	}
	receiver := types.ExprString(function.Recv.List[0].Type)
	if receiver[0] == '*' {
		receiver = "(" + receiver + ")"
	}
	return receiver + "." + function.Name.Name
}
