// Answers queries over the blocks of a column store, through a cache in memory.
//
// Symptom: memory
// Kind: too much held at once
// Source: https://github.com/matrixorigin/matrixone/issues/11981
package main

import (
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/field/harness"
)

const (
	blockSize   = 64 << 10
	tableBlocks = 20_000
	hotBlocks   = 50
)

type fileService interface {
	Block(id int) []byte
}

// diskService reads every block from one small file, which stands in for a large table.
type diskService struct{ file io.ReaderAt }

func (d diskService) Block(int) []byte {
	block := make([]byte, blockSize) // CAUSE
	harness.Must(d.file.ReadAt(block, 0))
	return block
}

type cachedService struct {
	source fileService
	cache  *lru.Cache[int, []byte]
}

func newCachedService(source fileService) *cachedService {
	capacity := 224 << 20 // CAUSE
	if harness.Fixed {
		capacity = 8 << 20
	}
	return &cachedService{source: source, cache: harness.Must(lru.New[int, []byte](capacity / blockSize))} // CAUSE
}

func (c *cachedService) Block(id int) []byte {
	if block, ok := c.cache.Get(id); ok {
		return block
	}
	block := c.source.Block(id)
	c.cache.Add(id, block) // CAUSE
	return block
}

func checksum(files fileService, id int) {
	harness.Sink.Add(int64(crc32.ChecksumIEEE(files.Block(id))))
}

// scanTable reads the table in order: a first part at once, and the rest at leisure.
func scanTable(files fileService) {
	const firstPart = 3600
	for id := range firstPart {
		checksum(files, id)
	}
	harness.Pace(100, func(n int) { checksum(files, (firstPart+n)%tableBlocks) })
}

func main() {
	harness.Start()
	path := filepath.Join(harness.TempDir(), "table")
	harness.Check(os.WriteFile(path, make([]byte, blockSize), 0o600))
	files := newCachedService(diskService{file: harness.Must(os.Open(path))})
	go scanTable(files)
	go harness.Pace(500, func(n int) { checksum(files, n%hotBlocks) })
	harness.Run()
}
