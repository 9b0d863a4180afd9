package experiment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// WorkingCopy is the revision that stands for the checkout as it is, with its uncommitted changes.
const WorkingCopy = "."

// WorkTrees are temporary checkouts of one repository. They must be removed.
type WorkTrees struct {
	dir    string // in the user's checkout
	prefix string // dir's path within it
	root   string // of the temporary trees
	added  []string
}

// OpenWorkTrees prepares checkouts of the repository that holds dir.
func OpenWorkTrees(ctx context.Context, dir string) (*WorkTrees, error) {
	w := &WorkTrees{dir: dir}
	var err error
	if w.prefix, err = w.git(ctx, "rev-parse", "--show-prefix"); err != nil {
		return nil, fmt.Errorf("--git needs a git checkout: %w", err)
	}
	w.root, err = os.MkdirTemp("", "gowhy-git-")
	return w, err
}

// Add checks out a revision. It returns the folder there that matches the user's, and a label.
func (w *WorkTrees) Add(ctx context.Context, revision string) (dir, label string, err error) {
	if revision == WorkingCopy {
		return w.dir, "the working copy", nil
	}
	commit, err := w.git(ctx, "rev-parse", "--verify", "--quiet", "--short", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return "", "", fmt.Errorf("git knows no revision %q", revision)
	}
	// The paths are equally long, since even that can move a program's speed.
	tree := filepath.Join(w.root, SideName(len(w.added)))
	w.added = append(w.added, tree)
	if _, err := w.git(ctx, "-c", "core.hooksPath="+os.DevNull, "worktree", "add", "--quiet", "--detach", tree, commit); err != nil {
		return "", "", fmt.Errorf("cannot check out %s: %w", revision, err)
	}
	dir = filepath.Join(tree, w.prefix)
	if _, err := os.Stat(dir); err != nil {
		return "", "", fmt.Errorf("%s has no folder %s; start from one that every revision has", revision, w.prefix)
	}
	if label = revision; !strings.HasPrefix(revision, commit) {
		label += " (" + commit + ")"
	}
	return dir, label, nil
}

// Remove deletes the trees, and git's record of them.
func (w *WorkTrees) Remove() error {
	var err error
	for _, tree := range w.added {
		if _, statErr := os.Stat(tree); statErr == nil {
			_, removeErr := w.git(context.Background(), "worktree", "remove", "--force", "--force", tree)
			err = errors.Join(err, removeErr)
		}
	}
	return errors.Join(err, os.RemoveAll(w.root))
}

func (w *WorkTrees) git(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stderr = w.dir, &stderr
	out, err := cmd.Output()
	if err != nil && stderr.Len() > 0 {
		err = errors.New(strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}
