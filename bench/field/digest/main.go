// Turns a channel's posts into an RSS feed, with each post's image as an enclosure.
//
// Symptom: latency
// Kind: needless work or round trips per request
// Source: https://github.com/nDmitry/tgfeed/pull/12
package main

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

const postsPerFeed = 6

type enclosure struct {
	URL    string `xml:"url,attr"`
	Length int64  `xml:"length,attr"`
}

type item struct {
	Title     string    `xml:"title"`
	Enclosure enclosure `xml:"enclosure"`
}

type channel struct {
	Items []item `xml:"item"`
}

type builder struct {
	client *http.Client
	origin string
}

func (b *builder) imageSize(ctx context.Context, url string) (int64, error) {
	method := http.MethodGet // CAUSE
	if harness.Fixed {
		method = http.MethodHead
	}
	req := harness.Must(http.NewRequestWithContext(ctx, method, url, nil))
	resp, err := b.client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if harness.Fixed {
		return resp.ContentLength, nil
	}
	return io.Copy(io.Discard, resp.Body) // CAUSE
}

func (b *builder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var feed channel
	for post := range postsPerFeed {
		url := fmt.Sprintf("http://%s/%d/%d.jpg", b.origin, web.Number(r), post)
		size, err := b.imageSize(r.Context(), url) // CAUSE
		if web.Failed(w, err) {
			return
		}
		feed.Items = append(feed.Items, item{Title: fmt.Sprint("Post ", post), Enclosure: enclosure{URL: url, Length: size}})
	}
	web.Failed(w, xml.NewEncoder(w).Encode(feed))
}

// serveImage is the image host, which sends at the pace of a distant link.
func serveImage(w http.ResponseWriter, r *http.Request) {
	const chunks, chunkSize = 5, 32 << 10
	w.Header().Set("Content-Length", fmt.Sprint(chunks*chunkSize))
	if r.Method == http.MethodHead {
		return
	}
	chunk := make([]byte, chunkSize)
	for range chunks {
		if _, err := w.Write(chunk); err != nil {
			return
		}
		time.Sleep(35 * time.Millisecond)
	}
}

func main() {
	harness.Start(
		harness.Role{Name: "images", Run: func() { fmt.Println(web.Serve(http.HandlerFunc(serveImage))) }},
		web.Load(web.Route{Path: "/feed", Every: 70 * time.Millisecond}),
	)
	b := &builder{client: web.NewClient(10 * time.Second), origin: harness.Spawn("images", "")}
	harness.Spawn("load", web.Serve(b))
	harness.Run()
}
