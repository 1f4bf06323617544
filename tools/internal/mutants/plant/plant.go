// Package plant rewrites a Go package so that it holds many one-line mistakes, each of which is off until the environment turns it on.
// A mistake forces a condition or one of its operands, or leaves a statement out. Logging and the passing on of errors are left alone.
package plant

import (
	"cmp"
	_ "embed"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The variables that a program with planted mutants reads.
const (
	// EnabledVariable lists the IDs of the mutants to turn on, separated by commas.
	EnabledVariable = "ROLLCALL_MUTANTS"
	// CountsVariable names a file with a uint32 for each mutant. It counts how often the mutant made a difference to a step, or would have.
	CountsVariable = "ROLLCALL_MUTANT_COUNTS"
)

// Change is what a mutant does to its code.
type Change string

// The changes.
const (
	ForceTrue  Change = "true"
	ForceFalse Change = "false"
	LeaveOut   Change = "omit"
)

// Mutant is one mistake.
type Mutant struct {
	// ID is FILE:LINE:COLUMN:CHANGE. A condition of several operands has "if-" before its change, since it begins where the first does.
	ID       string `json:"id"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
	Change   Change `json:"change"`
	// Code is the start of the condition or statement.
	Code string `json:"code"`
}

//go:embed switches.go.txt
var switches string

// Package plants mutants in the files of a folder, except its tests, and returns them in the order of their counts. No line moves.
func Package(dir string) (all []Mutant, _ error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	packageName := ""
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		p := &planter{files: token.NewFileSet(), mutants: all}
		if p.source, err = os.ReadFile(path); err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(p.files, path, p.source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		ast.Inspect(file, p.visit)
		if err := os.WriteFile(path, p.rewritten(), 0o644); err != nil {
			return nil, err
		}
		all, packageName = p.mutants, file.Name.Name
	}
	var ids strings.Builder
	for _, m := range all {
		fmt.Fprintf(&ids, "\t%q,\n", m.ID)
	}
	text := fmt.Sprintf("package %s\n\n%s\nvar rollcallMutants = [...]string{\n%s}\n", packageName, switches, &ids)
	return all, os.WriteFile(filepath.Join(dir, "rollcall_mutants.go"), []byte(text), 0o644)
}

// planter collects the mutants of one file, and the text that switches them.
type planter struct {
	files    *token.FileSet
	source   []byte
	function string
	mutants  []Mutant
	// An outer wrapper is added before an inner one, so openings keeps that order and closings reverses it.
	openings, closings []insertion
}

type insertion struct {
	offset int
	text   string
}

var (
	// reporting matches the calls that only log or count, and synchronising those without which goroutines would panic or hang.
	reporting     = regexp.MustCompile(`^(logger|klog|metrics)\.|^utilruntime\.Handle`)
	synchronising = regexp.MustCompile(`^close$|(?i:wait|wg)\.(Add|Done|Wait|Go)$`)
	errorCheck    = regexp.MustCompile(`^\w*[eE]rr != nil$`)
)

func (p *planter) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncDecl:
		p.function = node.Name.Name
		return p.function != "Run" // It only starts and stops the workers.
	case *ast.IfStmt:
		if errorCheck.MatchString(types.ExprString(node.Cond)) {
			return true
		} else if onlyReports(node) {
			return false
		}
		p.forceCondition(node.Cond)
	case *ast.SwitchStmt:
		for _, clause := range node.Body.List {
			for _, condition := range clause.(*ast.CaseClause).List {
				if node.Tag == nil {
					p.forceCondition(condition)
				}
			}
		}
	case *ast.BinaryExpr:
		p.forceOperands(node)
	case *ast.BlockStmt:
		p.leaveOut(node.List)
	case *ast.CaseClause:
		p.leaveOut(node.Body)
	}
	return true
}

// onlyReports reports whether an if statement does nothing but log, or handle an error and return.
func onlyReports(statement *ast.IfStmt) bool {
	body := statement.Body.List
	if len(body) == 0 || statement.Else != nil || !reporting.MatchString(calledBy(body[0])) {
		return false
	}
	return len(body) == 1 || len(body) == 2 && strings.HasPrefix(calledBy(body[0]), "utilruntime.")
}

// calledBy returns the function that a statement calls, or "" if it is no call.
func calledBy(statement ast.Stmt) string {
	if expression, ok := statement.(*ast.ExprStmt); ok {
		if call, ok := expression.X.(*ast.CallExpr); ok {
			return types.ExprString(call.Fun)
		}
	}
	return ""
}

func isLogical(expression ast.Expr) bool {
	binary, ok := ast.Unparen(expression).(*ast.BinaryExpr)
	return ok && (binary.Op == token.LAND || binary.Op == token.LOR)
}

func (p *planter) forceCondition(condition ast.Expr) {
	prefix := ""
	if isLogical(condition) {
		prefix = "if-"
	}
	p.force(condition, prefix, ForceTrue)
	p.force(condition, prefix, ForceFalse)
}

// forceOperands gives each operand of && or || the value with which it no longer matters.
func (p *planter) forceOperands(binary *ast.BinaryExpr) {
	change := map[token.Token]Change{token.LAND: ForceTrue, token.LOR: ForceFalse}[binary.Op]
	for _, operand := range []ast.Expr{binary.X, binary.Y} {
		inner, nested := operand.(*ast.BinaryExpr)
		if change != "" && (!nested || inner.Op != binary.Op) && !errorCheck.MatchString(types.ExprString(operand)) {
			p.force(operand, "", change)
		}
	}
}

func (p *planter) force(expression ast.Expr, prefix string, change Change) {
	p.add(expression, prefix, change, fmt.Sprintf("rollcallForce(%d, %s, ", len(p.mutants), change), ")")
}

func (p *planter) leaveOut(statements []ast.Stmt) {
	for _, statement := range statements {
		if p.mayLeaveOut(statement) {
			p.add(statement, "", LeaveOut, fmt.Sprintf("if rollcallForce(%d, false, true) { ", len(p.mutants)), " }")
		}
	}
}

func (p *planter) mayLeaveOut(statement ast.Stmt) bool {
	switch statement := statement.(type) {
	case *ast.ExprStmt:
		return !reporting.MatchString(calledBy(statement)) && !synchronising.MatchString(calledBy(statement))
	case *ast.AssignStmt: // Without one of a constructor's, a field is nil, which any test notices.
		return statement.Tok != token.DEFINE && !strings.HasPrefix(p.function, "New")
	case *ast.BranchStmt:
		return statement.Tok == token.BREAK || statement.Tok == token.CONTINUE
	case *ast.IncDecStmt:
		return true
	}
	return false
}

func (p *planter) add(node ast.Node, prefix string, change Change, opening, closing string) {
	from, to := p.files.Position(node.Pos()), p.files.Position(node.End())
	file := filepath.Base(from.Filename)
	code, _, _ := strings.Cut(string(p.source[from.Offset:to.Offset]), "\n")
	p.mutants = append(p.mutants, Mutant{
		ID:   fmt.Sprintf("%s:%d:%d:%s%s", file, from.Line, from.Column, prefix, change),
		File: file, Line: from.Line, Function: p.function, Change: change, Code: code,
	})
	p.openings = append(p.openings, insertion{from.Offset, opening})
	p.closings = slices.Insert(p.closings, 0, insertion{to.Offset, closing})
}

func (p *planter) rewritten() (text []byte) {
	insertions := slices.Concat(p.closings, p.openings)
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.offset, b.offset) })
	copied := 0
	for _, i := range insertions {
		text = append(append(text, p.source[copied:i.offset]...), i.text...)
		copied = i.offset
	}
	return append(text, p.source[copied:]...)
}
