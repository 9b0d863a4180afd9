// Package params holds settings that may change while the program runs.
package params

import (
	"strconv"
	"strings"

	"example.com/field/harness"
)

// A Table holds settings as text, for one goroutine.
type Table struct {
	values  map[string]string
	version int
}

// NewTable returns an empty table.
func NewTable() *Table { return &Table{values: map[string]string{}} }

// Set changes a setting.
func (t *Table) Set(key, value string) {
	t.values[normalize(key)] = value
	t.version++
}

// Item returns a handle on a setting.
func (t *Table) Item(key string) *Item { return &Item{table: t, key: key} }

// normalize makes a file's and the environment's spellings of a key the same.
func normalize(key string) string {
	key = strings.ToLower(key)
	key = strings.ReplaceAll(key, ".", "")
	return strings.ReplaceAll(key, "_", "")
}

// An Item is one setting.
type Item struct {
	table   *Table
	key     string
	value   float64
	version int
}

// AsFloat returns the setting's present value.
func (i *Item) AsFloat() float64 {
	if harness.Fixed && i.version == i.table.version {
		return i.value
	}
	text := i.table.values[normalize(i.key)]             // CAUSE
	i.value = harness.Must(strconv.ParseFloat(text, 64)) // CAUSE
	i.version = i.table.version
	return i.value
}
