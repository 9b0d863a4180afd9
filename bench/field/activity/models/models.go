// Package models reads a code host's tables.
package models

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/field/harness"
)

// A Store runs queries.
type Store struct{ DB *sql.DB }

// Teams returns the teams that a user is in.
func (s *Store) Teams(ctx context.Context, user int) ([]int, error) {
	return s.ids(ctx, fmt.Sprintf("SELECT team_id FROM team_user WHERE user_id=%d", user))
}

// Repositories returns the repositories that a user owns.
func (s *Store) Repositories(ctx context.Context, user int) ([]int, error) {
	return s.ids(ctx, fmt.Sprintf("SELECT id FROM repository WHERE owner_id=%d", user))
}

// Actions returns the latest actions that a user may see.
func (s *Store) Actions(ctx context.Context, user int) ([]int, error) {
	visible := fmt.Sprintf("actor_id=%d OR repo_id IN (SELECT repo_id FROM access WHERE user_id=%[1]d)", user) // CAUSE
	if harness.Fixed {
		visible = fmt.Sprintf("user_id=%d", user)
	}
	return s.ids(ctx, "SELECT id FROM action WHERE "+visible+" ORDER BY created DESC LIMIT 20") // CAUSE
}

func (s *Store) ids(ctx context.Context, query string) ([]int, error) {
	rows, err := s.DB.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var ids []int
	for rows.Next() {
		var id int
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}
