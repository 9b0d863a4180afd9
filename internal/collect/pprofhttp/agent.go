package pprofhttp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"
)

const (
	// Package agent sets both on every answer. The second differs from one process to the next.
	agentHeader, processHeader = "Gowhy-Agent", "Gowhy-Process"
	// maxAgentBytes is many times all of runtime/metrics.
	maxAgentBytes = 4e6
	// agentTimeout is short because the profiles wait for these answers, and can do without them.
	agentTimeout = 3 * time.Second
)

// ErrOtherProcess is the result of an answer from another process than the one that answered before.
var ErrOtherProcess error = &Error{OtherProcess, "another process answered: the target restarted, or the URL leads to several replicas; give the address of one"}

// IsAgent reports whether the server has answered as gowhy's agent.
func (c *Client) IsAgent() bool { return c.process.Load() != nil }

// noteAgent refuses an answer from any agent but the first, since two processes' figures would make a false trend.
func (c *Client) noteAgent(resp *http.Response) error {
	if resp.Header.Get(agentHeader) == "" {
		return nil
	}
	process := resp.Header.Get(processHeader)
	if c.process.CompareAndSwap(nil, &process); *c.process.Load() != process {
		return ErrOtherProcess
	}
	return nil
}

// AskAgent decodes one of the agent's JSON answers into v.
func (c *Client) AskAgent(ctx context.Context, handler string, params url.Values, v any) error {
	var body bytes.Buffer
	if err := c.Get(ctx, Request{Handler: handler, Params: params, Timeout: agentTimeout, Limit: maxAgentBytes}, &body); err != nil {
		return err
	}
	var head struct{ Schema int }
	if json.Unmarshal(body.Bytes(), &head) != nil || head.Schema != 1 || json.Unmarshal(body.Bytes(), v) != nil {
		return errors.New("the agent's answer at " + handler + " is damaged, or from a later release of gowhy")
	}
	return nil
}
